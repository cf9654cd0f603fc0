package rules

import (
	"container/heap"
	"iter"
	"time"
)

// queue is a heap of the times at which members' steps fall due. An entry is void once its step has gone, is busy,
// or has another time.
type queue []queued

type queued struct {
	due    time.Time
	member int
}

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return (*q)[i].due.Before((*q)[j].due) }
func (q *queue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *queue) Push(entry any)     { *q = append(*q, entry.(queued)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (q *queue) schedule(member int, s *step, due time.Time) {
	s.due, s.busy = due, false
	heap.Push(q, queued{due, member})
}

// takeDue removes and yields the steps that are due, and sees to it that wake is no later than the next. The
// caller makes each busy, or schedules it for later.
func (q *queue) takeDue(now time.Time, wake *time.Time, stepOf func(member int) *step) iter.Seq2[int, *step] {
	return func(yield func(int, *step) bool) {
		for len(*q) > 0 {
			first := (*q)[0]
			s := stepOf(first.member)
			void := s == nil || s.busy || !s.due.Equal(first.due)
			if !void && !isDue(first.due, now, wake) {
				return
			}
			heap.Pop(q)
			if !void && !yield(first.member, s) {
				return
			}
		}
	}
}
