package pml

import (
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/match"
)

// A match can be undone until its receive has finished, and the message may then be due to a later receive.
// So that no message overtakes another, receives from one rank finish in the order of their matches, unless
// they name different tags. Their data still moves at the same time.

// matchOrder holds the matched messages whose receives have not finished, in the order of their matches.
type matchOrder struct {
	all match.Messages[Message]
	// wild has those among them whose receives take any tag.
	wild match.Messages[Message]
	// reserving is set while a freed context keeps its unmatched messages, for receives whose matches may be undone.
	reserving bool
}

// isOrdered reports a receive that takes part in the match order. The library's own do not, as their matches are
// never undone.
func (r *request) isOrdered() bool { return r.Listener == nil && r.Space == p2p.User }

// mustWait reports that the receive could not finish yet if it matched a message from source.
func (r *request) mustWait(source uint32) bool {
	l := &r.c.matches
	return l.all.Len() > 0 && r.isOrdered() &&
		(l.all.Find(key(int(source), r.Tag)) != nil || l.wild.Find(key(int(source), p2p.AnyTag)) != nil)
}

func (m *Message) key() match.Key {
	return match.Key{Source: int32(m.envelope.Source), Tag: int32(m.envelope.Tag)}
}

func (m *Message) anyTag() match.Key {
	return match.Key{Source: int32(m.envelope.Source), Tag: match.Any}
}

func (m *Message) enterOrder(wild bool) {
	l := &m.c.matches
	m.matchedAt, l.reserving = m.c.stamp(), m.c.freed
	l.all.Push(&m.orderEntry, m.key(), m)
	if wild {
		l.wild.Push(&m.wildEntry, m.key(), m)
	}
}

// checkBlocked reports that an earlier match has to finish first. If so, unblock advances the message later.
func (m *Message) checkBlocked() bool {
	switch l := &m.c.matches; {
	case !m.orderEntry.Queued() || l.all.First() == m:
		m.blocked = false
	case m.wildEntry.Queued():
		m.blocked = l.all.Find(m.anyTag()) != m
	default:
		wild := l.wild.Find(m.anyTag())
		m.blocked = wild != nil && wild.matchedAt < m.matchedAt || l.all.Find(m.key()) != m
	}
	return m.blocked
}

func (m *Message) leaveOrder() {
	if !m.orderEntry.Queued() {
		return
	}
	if m.wildEntry.Queued() {
		for next := range m.orderEntry.Later() {
			if next.from == m.from {
				next.unblock()
				if next.wildEntry.Queued() {
					break
				}
			}
		}
		m.wildEntry.Remove()
	}
	m.orderEntry.Remove()
	if l := &m.c.matches; l.all.Len() > 0 {
		l.all.Find(m.key()).unblock()
		l.all.Find(m.anyTag()).unblock()
	} else if l.reserving {
		m.c.e.later(m.c.endReserving) // after the new matches, if this one is being undone
	}
}

func (c *Context) endReserving() {
	if c.matches.all.Len() == 0 {
		c.matches.reserving = false
		c.dropMessages(func(m *Message) bool { return !c.keeps(m) })
	}
}

func (m *Message) unblock() {
	if m != nil && m.blocked {
		m.blocked = false
		// The message may have been released or reused by then, in which case advance does no harm.
		m.c.e.later(m.advance)
	}
}

// withFollowers returns the message, and those whose matches may depend on its own.
func (m *Message) withFollowers() []*Message {
	set := []*Message{m}
	if !m.orderEntry.Queued() {
		return set
	}
	wild := m.c.matches.wild.Find(m.anyTag()) != nil
	for next := range m.orderEntry.Later() {
		if next.from == m.from && (wild || next.envelope.Tag == m.envelope.Tag) {
			set = append(set, next)
		}
	}
	return set
}
