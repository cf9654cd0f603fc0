package fifo

import (
	"testing"

	"pgregory.net/rapid"
)

func TestItemsLeaveInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Queue[int]
		pushed, popped := 0, 0
		for _, n := range rapid.SliceOf(rapid.IntRange(-2000, 2000)).Draw(t, "pushes and pops") {
			for ; n > 0; n, pushed = n-1, pushed+1 {
				q.Push(pushed)
			}
			for ; n < 0 && popped < pushed; n, popped = n+1, popped+1 {
				front := *q.Front()
				if item := q.Pop(); front != popped || item != popped {
					t.Fatalf("Front gave %d and Pop %d, want %d", front, item, popped)
				}
			}
			if q.Len() != pushed-popped {
				t.Fatalf("Len is %d, want %d", q.Len(), pushed-popped)
			}
		}
	})
}

func TestMemoryFollowsTheLength(t *testing.T) {
	var q Queue[int]
	q.Push(0)
	for i := range 100_000 {
		q.Push(i)
		q.Pop()
	}
	if cap(q.items) > 16 {
		t.Errorf("a queue of two items has room for %d", cap(q.items))
	}
	for i := range 100_000 {
		q.Push(i)
	}
	for q.Len() > 0 {
		q.Pop()
	}
	if cap(q.items) > 0 {
		t.Errorf("after a burst the queue keeps room for %d", cap(q.items))
	}
}
