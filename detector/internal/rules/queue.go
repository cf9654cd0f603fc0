package rules

import (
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

func (q *queue) schedule(member int, s *step, due time.Time) {
	s.due, s.busy = due, false
	h := append(*q, queued{due, member})
	for i := len(h) - 1; i > 0 && h[i].due.Before(h[(i-1)/2].due); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
	*q = h
}

func (q *queue) dropFirst() {
	h, last := *q, len(*q)-1
	h[0], h = h[last], h[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h[child+1].due.Before(h[child].due) {
			child++
		}
		if !h[child].due.Before(h[i].due) {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	*q = h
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
			if q.dropFirst(); !void && !yield(first.member, s) {
				return
			}
		}
	}
}
