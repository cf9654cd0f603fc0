package comm

import (
	"slices"

	"github.com/muster-ft/muster/internal/mpi/service"
)

// creations decides whether to keep traffic for a context that is not open here. No rank can finish making a
// context before all its members have begun to, and each knows the id when it begins. So the traffic is kept while
// this member is making that very context. Otherwise it never will have it, and tells the senders so.
type creations struct {
	underWay map[uint64]int // how many calls may yet open each context
	held     map[uint64]*held
}

// held is what has come for an unknown context.
type held struct {
	senders []int
	notices []heldNotice
}

type heldNotice struct {
	from int
	*service.Notice
}

// beginCreation returns id, for endCreation.
func (t *Table) beginCreation(id uint64) uint64 {
	if t.underWay == nil {
		t.underWay = map[uint64]int{}
	}
	t.underWay[id]++
	return id
}

func (t *Table) endCreation(id uint64) {
	if t.underWay[id]--; t.underWay[id] == 0 {
		delete(t.underWay, id)
	}
	t.reviewHeld(id)
}

// mayMake begins the creation of a context that is one of the agreement's possible results.
func (a *Agreement) mayMake(id uint64) {
	if !a.done {
		a.making = append(a.making, a.c.table.beginCreation(id))
	}
}

func (a *Agreement) endCreations() {
	for _, id := range a.making {
		a.c.table.endCreation(id)
	}
	a.making = nil
}

// hold notes traffic for a context that was unknown when it came. The engine keeps the messages.
func (t *Table) hold(id uint64, from int, m *service.Notice) {
	if t.comms[id] != nil || isClosing(id) && id < t.closingID() {
		return
	}
	h := t.held[id]
	if h == nil {
		if t.held == nil {
			t.held = map[uint64]*held{}
		}
		h = &held{}
		t.held[id] = h
	}
	if !slices.Contains(h.senders, from) {
		h.senders = append(h.senders, from)
	}
	if m != nil {
		h.notices = append(h.notices, heldNotice{from, m})
	}
	t.reviewHeld(id)
}

// reviewHeld drops the traffic for a context that will never be opened here, and tells its senders so.
func (t *Table) reviewHeld(id uint64) {
	h := t.held[id]
	if h == nil || isClosing(id) || t.underWay[id] > 0 || t.host.MayBeOffered(id) {
		return
	}
	delete(t.held, id)
	t.control.Discard(id)
	for _, member := range h.senders {
		t.control.SendControl(member, service.Absent, service.AppendNotice(nil, id, nil, nil, nil))
	}
}

// Admitted tells the Table of a spare that no more offers will come, so the traffic that was kept for them can go.
func (t *Table) Admitted() {
	for id := range t.held {
		t.reviewHeld(id)
	}
}

func (t *Table) deliverHeld(c *Comm) {
	h := t.held[c.ID()]
	if h == nil {
		return
	}
	delete(t.held, c.ID())
	for _, m := range h.notices {
		// A member that has failed may have made the context from a decision that died with it, with other ranks.
		if !t.control.Failed(m.from) {
			t.LogDropped(m.from, c.onNotice(m.from, m.Notice))
		}
	}
}
