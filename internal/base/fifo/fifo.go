// Package fifo is a queue that reuses its memory.
package fifo

import (
	"iter"
	"slices"
)

// Queue is empty when zero.
type Queue[T any] struct {
	items []T
	head  int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) - q.head }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

// Front returns the oldest item, in place, until the next Push or Pop.
func (q *Queue[T]) Front() *T { return &q.items[q.head] }

// Pop removes the oldest item.
func (q *Queue[T]) Pop() T {
	// A burst should not hold its memory for ever.
	const keep = 1024
	var zero T
	item := q.items[q.head]
	q.items[q.head] = zero
	q.head++
	if q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
		if cap(q.items) > keep {
			q.items = nil
		}
	}
	return item
}

// All yields the items, oldest first. The loop must not change the queue.
func (q *Queue[T]) All() iter.Seq[T] { return slices.Values(q.items[q.head:]) }
