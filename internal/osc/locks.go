package osc

import "slices"

// Mode is the kind of a lock request. The values are on the wire.
type Mode uint8

// The modes. Repair is Exclusive, but is granted even after a holder has died.
const (
	Shared Mode = iota
	Exclusive
	Repair
)

type claim struct {
	rank int
	id   uint64
	mode Mode
}

// lockTable is the lock on one rank's memory, as a state machine. Requests are granted in the order
// of their arrival, so a shared one never overtakes an exclusive one.
type lockTable struct {
	holders, waiting []claim
	// deadOwner is one more than the rank that died with the exclusive lock, until a repair has ended.
	deadOwner int
	// answer grants a request or, with a dead owner, refuses it.
	answer func(c claim, deadOwner int)
}

func (t *lockTable) request(c claim) {
	t.waiting = append(t.waiting, c)
	t.grant()
}

// release drops a request, granted or not. A repair counts only if it was finished.
func (t *lockTable) release(rank int, id uint64, finished bool) {
	is := func(c claim) bool { return c.rank == rank && c.id == id }
	if finished && slices.ContainsFunc(t.holders, is) {
		t.deadOwner = 0
	}
	t.drop(is)
}

func (t *lockTable) failed(rank int) {
	if len(t.holders) == 1 && t.holders[0].rank == rank && t.holders[0].mode != Shared {
		t.deadOwner = rank + 1
	}
	t.drop(func(c claim) bool { return c.rank == rank })
}

func (t *lockTable) drop(is func(claim) bool) {
	t.holders, t.waiting = slices.DeleteFunc(t.holders, is), slices.DeleteFunc(t.waiting, is)
	t.grant()
}

func (t *lockTable) grant() {
	t.waiting = slices.DeleteFunc(t.waiting, func(c claim) bool {
		refused := t.deadOwner != 0 && c.mode != Repair
		if refused {
			t.answer(c, t.deadOwner)
		}
		return refused
	})
	for len(t.waiting) > 0 && (len(t.holders) == 0 || t.holders[0].mode == Shared && t.waiting[0].mode == Shared) {
		next := t.waiting[0]
		t.holders, t.waiting = append(t.holders, next), slices.Delete(t.waiting, 0, 1)
		t.answer(next, 0)
	}
}
