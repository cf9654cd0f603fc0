package shm

import "github.com/muster-ft/muster/internal/host/alloc"

// step is what one end of a compact link tells the other about the large rings, in a slot of its own. The count of
// slots and bytes runs on from one ring to the next, so the usual check for room keeps a writer off what is unread.
// No end waits for a step: frames go on through the ring that it has.
type step uint8

// The steps of one upgrade, in order. Each end takes the last, and may skip the others.
const (
	noStep  step = iota
	mapped       // you may write to your large ring
	movedUp      // my next slot is in my large ring
	ended        // my next slot is in my small ring
)

// upgrade is one end's part in an upgrade. The zero upgrade is between two.
type upgrade struct {
	sent, heard step
	hasTail     bool
	ending      bool
}

// due returns the step that this end should take next.
func (u *upgrade) due() step {
	switch {
	case u.sent == ended:
	case u.ending:
		return ended
	case u.sent == noStep && u.hasTail:
		return mapped
	case u.sent == mapped && u.heard != noStep:
		return movedUp
	}
	return noStep
}

// hear notes the peer's step. It reports false for one that is out of turn.
func (u *upgrade) hear(s step) bool {
	if s <= u.heard || s > ended || s == movedUp && (u.heard != mapped || !u.hasTail) {
		return false
	}
	u.heard, u.ending = s, u.ending || s == ended
	return true
}

func (u *upgrade) isIdle() bool { return *u == upgrade{} }

// isOver reports that neither end will touch the large rings again.
func (u *upgrade) isOver() bool { return u.sent == ended && u.heard == ended }

// beginUpgrade maps the large rings, if the budget has room for them.
func (l *link) beginUpgrade() {
	c := l.compact
	if !c.group.take(l) {
		return
	}
	var err error
	if c.tail, err = alloc.MapTail(l.segment, largeRing.pairSize()); err != nil {
		c.group.giveBack(l) // the small rings still serve
		return
	}
	c.upgrade.hasTail = true
}

func (l *link) endUpgrade() {
	l.compact.upgrade.ending = true
	l.takeSteps()
}

// takeSteps sends the steps that are due. If it finds no slot, pollState calls it again.
func (l *link) takeSteps() {
	c, u := l.compact, &l.compact.upgrade
	for u.due() != noStep && (l.hasRoom(l.written.bytes) || !l.lacksRoom(l.written.bytes)) {
		s, next := u.due(), l.mine.ring
		switch {
		case s == movedUp:
			if alloc.Populate(halfOf(c.tail, largeRing, c.side)) != nil {
				u.ending = true
				continue
			}
			next, c.movedAt = ringOf(c.tail, largeRing, c.side), l.written.slots+1
			next.blank(l.written.slots)
			c.sent.drop()
		case s == ended && u.sent == movedUp:
			next = endOf(l.segment, smallRing, c.side).ring
			// A word that is left from 2^32 slots ago would pass for a new one. A peer that is still reading
			// the small ring is only a few slots behind.
			if l.freed.slots >= c.movedAt {
				next.blank(l.written.slots)
			}
		}
		slot := l.mine.slot(l.written.slots)
		slot.body[0], l.mine.ring, u.sent = byte(s), next, s
		l.publish(slot, stepMark, 0)
	}
	if u.isOver() {
		l.unmapTail()
		*u = upgrade{}
	}
}

func (l *link) unmapTail() {
	if c := l.compact; c.tail != nil {
		c.group.giveBack(l)
		alloc.UnmapTail(c.tail)
		c.tail = nil
	}
}

func (l *link) onStep(s step) bool {
	c, u := l.compact, &l.compact.upgrade
	wasIdle := u.isIdle()
	if !u.hear(s) {
		return false
	}
	switch {
	case s == mapped && wasIdle:
		l.beginUpgrade()
		u.ending = !u.hasTail
	case s == movedUp:
		l.theirs.ring = ringOf(c.tail, largeRing, 1-c.side)
		c.arrived.drop()
	case s == ended && c.tail != nil:
		l.theirs.ring = endOf(l.segment, smallRing, 1-c.side).ring
		alloc.Discard(halfOf(c.tail, largeRing, 1-c.side))
	}
	// The peer may be waiting for room in a smaller ring than it had.
	l.read.slots++
	l.report()
	l.takeSteps()
	return true
}
