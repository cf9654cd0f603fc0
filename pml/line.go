package pml

import (
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/match"
)

// A match can be undone until its receive has finished, and the message may then be due to a later receive.
// So that no message overtakes another, receives from one rank finish in the order of their matches, unless
// they name different tags. Their data still moves at the same time.

// line holds the messages whose receives have not finished, in the order of their matches.
type line struct {
	all match.Messages[Message]
	// wild has those among them whose receives take any tag.
	wild match.Messages[Message]
	// reserving is set while a freed context keeps its unmatched messages, for receives whose matches may be undone.
	reserving bool
}

// linesUp leaves out the library's own receives, whose matches are never undone.
func (r *request) linesUp() bool { return r.Listener == nil && r.Space == p2p.User }

// mustWait reports that the receive could not finish yet if it matched a message from source.
func (r *request) mustWait(source uint32) bool {
	l := &r.c.line
	return l.all.Len() > 0 && r.linesUp() &&
		(l.all.Find(key(int(source), r.Tag)) != nil || l.wild.Find(key(int(source), p2p.AnyTag)) != nil)
}

func (m *Message) key() match.Key {
	return match.Key{Source: int32(m.envelope.Source), Tag: int32(m.envelope.Tag)}
}

func (m *Message) anyTag() match.Key {
	return match.Key{Source: int32(m.envelope.Source), Tag: match.Any}
}

func (m *Message) lineUp(wild bool) {
	l := &m.c.line
	m.matchedAt, l.reserving = m.c.stamp(), m.c.freed
	if l.all.Push(&m.place, m.key(), m); wild {
		l.wild.Push(&m.wildPlace, m.key(), m)
	}
}

// waits reports that an earlier match has to finish first. The message is advanced when it has.
func (m *Message) waits() bool {
	switch l := &m.c.line; {
	case !m.place.Queued() || l.all.First() == m:
		m.waiting = false
	case m.wildPlace.Queued():
		m.waiting = l.all.Find(m.anyTag()) != m
	default:
		wild := l.wild.Find(m.anyTag())
		m.waiting = wild != nil && wild.matchedAt < m.matchedAt || l.all.Find(m.key()) != m
	}
	return m.waiting
}

func (m *Message) leaveLine() {
	if !m.place.Queued() {
		return
	}
	if m.wildPlace.Queued() {
		for next := range m.place.Later() {
			if next.from == m.from {
				if next.nudge(); next.wildPlace.Queued() {
					break
				}
			}
		}
		m.wildPlace.Remove()
	}
	m.place.Remove()
	if l := &m.c.line; l.all.Len() > 0 {
		l.all.Find(m.key()).nudge()
		l.all.Find(m.anyTag()).nudge()
	} else if l.reserving {
		m.c.e.later(m.c.endReserving) // after the new matches, if this one is being undone
	}
}

func (c *Context) endReserving() {
	if c.line.all.Len() == 0 {
		c.line.reserving = false
		c.dropMessages(func(m *Message) bool { return !c.keeps(m) })
	}
}

func (m *Message) nudge() {
	if m != nil && m.waiting {
		m.waiting = false
		// Should the message have been released by then, or be another, advance does no harm.
		m.c.e.later(m.advance)
	}
}

// withFollowers returns the message, and those whose matches may depend on its own.
func (m *Message) withFollowers() []*Message {
	set := []*Message{m}
	if !m.place.Queued() {
		return set
	}
	wild := m.c.line.wild.Find(m.anyTag()) != nil
	for next := range m.place.Later() {
		if next.from == m.from && (wild || next.envelope.Tag == m.envelope.Tag) {
			set = append(set, next)
		}
	}
	return set
}
