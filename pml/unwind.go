package pml

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// A match is undone when its receive is canceled by force, or its sender retracts the message. Whichever of the
// two is left goes back to its old place in its queue. So do the later matches that depended on this one: see
// matchOrder.

var errRetracted = fmt.Errorf("%w: the sender took the message back when its context ended", fault.ErrCanceled)

func (m *Message) unwind() {
	c, set, free := m.c, m.withFollowers(), true
	for _, m := range set {
		free = m.releaseBuffer() && free
	}
	if !free {
		c.e.retryReclaim(set...)
		return
	}
	var messages []*Message
	var receives []*request
	space := m.envelope.Space
	for _, m := range slices.Backward(set) {
		m.unwinding, m.unpacked = false, 0
		m.leaveOrder()
		r := m.unmatch()
		switch {
		case r == nil:
		case m.claimed:
			r.finish(errRetracted)
			m.release()
			continue
		default:
			r.Rank = r.source
			receives = append(receives, r)
		}
		if !m.claimed && m.keepOrRelease() {
			messages = append(messages, m)
		}
	}
	c.rematch(space, messages, receives)
}

// releaseBuffer ends the message's use of its receive's buffer, and the receive if that has been canceled. It
// reports false while the sender may be writing there.
func (m *Message) releaseBuffer() bool {
	m.unwinding = true
	if t := m.transfer; t != nil && !t.spills() {
		if t.err != nil || !t.reclaim() {
			return false
		}
		t.stop()
		m.rewind()
	}
	if r := m.receive; r != nil && r.canceled {
		m.unmatch().finish(fault.ErrCanceled)
	}
	return true
}

// rewind has the sender start afresh under a new id, unless it has retracted the message.
func (m *Message) rewind() {
	c := wire.Control{Kind: wire.KindRewind, ID: m.offer.ID}
	if !m.matched {
		c.Code = wire.Unmatched
	}
	m.endPushing(unpushed)
	send := m.offer.Rewind()
	if send {
		m.from.control(c, nil)
	}
}

// unmatch undoes a match, and returns the receive, if there still is one.
func (m *Message) unmatch() *request {
	r := m.receive
	if r != nil {
		m.receive, r.message, r.status = nil, nil, p2p.Status{}
	}
	return r
}

// keepOrRelease reports whether an unmatched message goes back in the queue, and releases it if not.
func (m *Message) keepOrRelease() bool {
	switch c := m.c; {
	case m.offer.Retracted(), !c.keeps(m), m.from.cause != 0 && (!m.whole || c.purged[int(m.envelope.Source)]):
	case c.e.departed:
		m.sendFIN(wire.Refused, 0)
	default:
		return true
	}
	m.release()
	return false
}

// retryReclaim tries again, soon, to take back buffers that a sender is writing to. It cannot wait for the
// sender's KindPutDone, which a frozen sender never sends.
func (e *Engine) retryReclaim(set ...*Message) {
	set = slices.DeleteFunc(set, func(m *Message) bool { return m.retrying })
	if len(set) == 0 {
		return
	}
	for _, m := range set {
		m.retrying = true
	}
	e.after(reclaimInterval, func() {
		for _, m := range set {
			m.retrying = false
		}
		for _, m := range set {
			switch t := m.transfer; {
			case t != nil && t.err != nil:
				t.abort(t.err)
			case m.unwinding && !m.retrying:
				m.unwind()
			}
		}
	})
}

// rematch puts messages and receives back, and makes the matches that would have been made without those undone.
func (c *Context) rematch(space uint8, messages []*Message, receives []*request) {
	slices.SortFunc(messages, func(a, b *Message) int { return cmp.Compare(a.arrivedAt, b.arrivedAt) })
	slices.SortFunc(receives, func(a, b *request) int { return cmp.Compare(a.postedAt, b.postedAt) })
	// Each insertion searches from the front, so the newest goes first.
	for _, m := range slices.Backward(messages) {
		c.unexpected[space].Insert(&m.entry, m.key(), m, func(other *Message) bool { return other.arrivedAt > m.arrivedAt })
	}
	receives = slices.DeleteFunc(receives, func(r *request) bool {
		if c.e.closing && (c.e.err != nil || !r.isUsers()) {
			r.finish(c.Usable())
			return true
		}
		return r.matchUnexpected()
	})
	for _, r := range slices.Backward(receives) {
		r.setState(posted)
		c.posted[space].Insert(&r.entry, key(r.Rank, r.Tag), r, func(other *request) bool { return other.postedAt > r.postedAt })
		if r.pending() {
			c.e.Fire(&r.signal)
		} else if r.canNeverMatch() {
			c.e.later(c.e.failUnmatchable)
		}
	}
	for _, m := range messages {
		if !m.entry.Queued() {
			continue
		}
		if r := c.posted[space].Find(m.key()); r != nil {
			r.entry.Remove()
			m.entry.Remove()
			r.take(m)
		} else {
			c.notifyUnexpected(m)
		}
	}
}

func (p *peer) onRetract(id uint64) {
	m := p.offers[id]
	if m == nil {
		return
	}
	m.offer.OnRetract()
	if t := m.transfer; t != nil && t.spills() {
		t.stop()
	} else if t != nil {
		t.SenderStopped()
		if t.err != nil {
			t.end(t.err)
			return
		}
	}
	switch {
	case m.receive != nil || m.unwinding:
		m.unwind()
	case m.claimed:
		m.forgetOffer()
	default:
		m.release()
	}
}

func (p *peer) onRenew(c *wire.Control) error {
	m, id := p.offers[c.ID], uint64(c.Offset)
	if c.Code > uint8(wire.ByConsent) || p.offers[id] != nil {
		return wire.ErrMalformed
	}
	if m != nil {
		err := m.offer.OnRenew(id, wire.Guard(c.Code))
		if err != nil {
			return err
		}
	}
	if p.e.departed && (m == nil || m.receive == nil) {
		// The refusal bore the old id.
		p.control(wire.Control{Kind: wire.KindFIN, Code: wire.Refused, ID: id}, nil)
	}
	if m == nil {
		return nil
	}
	delete(p.offers, c.ID)
	p.offers[id] = m
	if m.abandoned && !m.claimed && m.size > 0 && m.size <= spillBudget-p.e.pools.spilled {
		m.spill()
	}
	m.advance()
	return nil
}
