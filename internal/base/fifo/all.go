package fifo

import (
	"iter"
	"slices"
)

// All yields the items, oldest first. The loop must not change the queue.
func (q *Queue[T]) All() iter.Seq[T] { return slices.Values(q.items[q.head:]) }
