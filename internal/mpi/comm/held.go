package comm

import "slices"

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
	*notice
}

// beginCreation returns id, for endCreation.
func (n *Node) beginCreation(id uint64) uint64 {
	if n.underWay == nil {
		n.underWay = map[uint64]int{}
	}
	n.underWay[id]++
	return id
}

func (n *Node) endCreation(id uint64) {
	if n.underWay[id]--; n.underWay[id] == 0 {
		delete(n.underWay, id)
	}
	n.reviewHeld(id)
}

// mayMake begins the creation of a context that is one of the agreement's possible results.
func (a *Agreement) mayMake(id uint64) {
	if !a.done {
		a.making = append(a.making, a.c.node.beginCreation(id))
	}
}

func (a *Agreement) endCreations() {
	for _, id := range a.making {
		a.c.node.endCreation(id)
	}
	a.making = nil
}

// hold notes traffic for a context that was unknown when it came. The engine keeps the messages.
func (n *Node) hold(id uint64, from int, m *notice) {
	if n.comms[id] != nil || isClosing(id) && id < n.closingID() {
		return
	}
	h := n.held[id]
	if h == nil {
		if n.held == nil {
			n.held = map[uint64]*held{}
		}
		h = &held{}
		n.held[id] = h
	}
	if !slices.Contains(h.senders, from) {
		h.senders = append(h.senders, from)
	}
	if m != nil {
		h.notices = append(h.notices, heldNotice{from, m})
	}
	n.reviewHeld(id)
}

// reviewHeld drops the traffic for a context that will never be opened here, and tells its senders so.
func (n *Node) reviewHeld(id uint64) {
	h := n.held[id]
	if h == nil || isClosing(id) || n.underWay[id] > 0 || n.mayBeOffered(id) {
		return
	}
	delete(n.held, id)
	n.control.Discard(id)
	for _, member := range h.senders {
		n.control.SendControl(member, serviceAbsent, absence(id))
	}
}

func (n *Node) deliverHeld(c *Comm) {
	h := n.held[c.ID()]
	if h == nil {
		return
	}
	delete(n.held, c.ID())
	for _, m := range h.notices {
		n.logMalformed(m.from, c.onNotice(m.from, m.notice))
	}
}
