package osc

import (
	"container/list"
	"iter"
)

// Mode is the kind of a lock request. The values are on the wire.
type Mode uint8

// The modes. Repair is Exclusive, but is granted even after a holder has died.
const (
	Shared Mode = iota
	Exclusive
	Repair
)

// lockBusy stands for the dead owner in the refusal of a request that would have had to wait.
const lockBusy = -1

type lockEntry struct {
	rank int
	id   uint64
	mode Mode
}

// lockID tells a lock request from all others.
type lockID struct {
	rank int
	id   uint64
}

func (c lockEntry) lockID() lockID { return lockID{c.rank, c.id} }

// lockTable is the lock on one rank's memory, as a state machine. Requests are granted in the order
// of their arrival, so a shared one never overtakes an exclusive one. Only a death costs a search.
type lockTable struct {
	// entries has each one's place among the waiting, or nil once it is granted.
	entries map[lockID]*list.Element
	waiting list.List
	holders map[int]int // how many granted requests each rank has
	mode    Mode        // of those
	// deadOwner is one more than the rank that died with the exclusive lock, until a repair has ended.
	deadOwner int
	// answer grants a request or, with a dead owner, refuses it.
	answer func(c lockEntry, deadOwner int)
}

func (t *lockTable) request(c lockEntry) {
	if t.entries == nil {
		t.entries, t.holders = map[lockID]*list.Element{}, map[int]int{}
	}
	switch {
	case t.refuses(c):
		t.answer(c, t.deadOwner)
	case t.waiting.Len() == 0 && t.compatible(c):
		t.grant(c)
	default:
		t.entries[c.lockID()] = t.waiting.PushBack(c)
	}
}

// try grants a request only if that needs no wait.
func (t *lockTable) try(c lockEntry) {
	if t.waiting.Len() == 0 && t.compatible(c) {
		t.request(c)
	} else {
		t.answer(c, lockBusy)
	}
}

func (t *lockTable) refuses(c lockEntry) bool { return t.deadOwner != 0 && c.mode != Repair }

func (t *lockTable) compatible(c lockEntry) bool {
	return len(t.holders) == 0 || t.mode == Shared && c.mode == Shared
}

func (t *lockTable) grant(c lockEntry) {
	t.entries[c.lockID()], t.mode = nil, c.mode
	t.holders[c.rank]++
	t.answer(c, 0)
}

// release drops a request, granted or not. A repair counts only if it was finished.
func (t *lockTable) release(rank int, id uint64, finished bool) {
	if t.drop(lockID{rank, id}) && finished {
		t.deadOwner = 0
	}
	t.advance()
}

func (t *lockTable) failed(rank int) {
	if t.holders[rank] > 0 && t.mode != Shared {
		t.deadOwner = rank + 1
	}
	for k := range t.entries {
		if k.rank == rank {
			t.drop(k)
		}
	}
	for c := range t.queue() {
		if t.refuses(c) {
			t.drop(c.lockID())
			t.answer(c, t.deadOwner)
		}
	}
	t.advance()
}

// drop reports whether there was such a request, and it had been granted.
func (t *lockTable) drop(k lockID) bool {
	place, known := t.entries[k]
	delete(t.entries, k)
	switch {
	case !known:
	case place != nil:
		t.waiting.Remove(place)
	case t.holders[k.rank] == 1:
		delete(t.holders, k.rank)
	default:
		t.holders[k.rank]--
	}
	return known && place == nil
}

func (t *lockTable) advance() {
	for c := range t.queue() {
		if !t.compatible(c) {
			return
		}
		t.drop(c.lockID())
		t.grant(c)
	}
}

// queue yields the waiting requests in order. The loop may drop the one that it is given.
func (t *lockTable) queue() iter.Seq[lockEntry] {
	return func(yield func(lockEntry) bool) {
		for place := t.waiting.Front(); place != nil; {
			next := place.Next()
			if !yield(place.Value.(lockEntry)) {
				return
			}
			place = next
		}
	}
}
