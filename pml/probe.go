package pml

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/match"
)

// Status describes a message in its sender's elements.
func (m *Message) Status() p2p.Status {
	if m == nil {
		return nullStatus
	}
	return p2p.Status{Source: int(m.envelope.Source), Tag: int(m.envelope.Tag), Count: m.size / int(max(1, m.envelope.Meta)), Bytes: m.size}
}

// peek returns the first user message that matches, or why there will be none, or neither.
func (c *Context) peek(source, tag int) (*Message, error) {
	if err := c.Gate(p2p.User); err != nil {
		return nil, err
	}
	if m := c.unexpected[p2p.User].Find(key(source, tag)); m != nil {
		return m, nil
	}
	switch {
	case source != p2p.AnySource && c.Failed(source):
		return nil, c.failureOf(source)
	case source != p2p.AnySource:
		return nil, nil
	case c.allPeersFailed():
		return nil, fault.ProcFailed(c.failures...)
	}
	return nil, c.unacknowledged(fault.ErrProcFailed)
}

// Probe returns the first matching user message, which is valid while the lock is held, or nil for
// ProcNull. Unless it is to block, it reports false when there is none yet. A source that has failed, and
// has left no such message, gives ErrProcFailed.
func (c *Context) Probe(ctx context.Context, source, tag int, block bool) (*Message, bool, error) {
	if err := c.checkReceive(datatype.Buffer{}, &p2p.Op{Rank: source, Tag: tag}); err != nil {
		return nil, false, err
	}
	if source == p2p.ProcNull {
		return nil, c.Usable() == nil, c.Usable()
	}
	c.e.Flush()
	m, err := c.peek(source, tag)
	if m == nil {
		c.e.pollOnce()
		m, err = c.peek(source, tag)
	}
	if !block && m == nil && err == nil && c.sourceClosed(source) && c.pollTimedOut(source) {
		c.GiveUp(source)
		m, err = c.peek(source, tag)
	}
	if block && m == nil && err == nil {
		m, err = c.awaitMessage(ctx, source, tag)
	}
	if err != nil && source != p2p.AnySource && c.Failed(source) {
		c.dropMessagesFrom(source)
	}
	return m, m != nil, err
}

// probe is a Probe that waits. A message wakes only the oldest probe that it matches, which wakes the next if the
// message is still there.
type probe struct {
	entry   match.Entry[probe]
	signal  Signal
	wokenBy match.Key
}

func (c *Context) wakeProbe(message match.Key) {
	if p := c.probes.Find(message); p != nil {
		p.entry.Remove()
		p.wokenBy = message
		c.e.Fire(&p.signal)
	}
}

func (c *Context) awaitMessage(ctx context.Context, source, tag int) (*Message, error) {
	var hot *peer
	if source != p2p.AnySource {
		hot = c.e.peer(c.members[source])
	}
	decided := func() bool {
		m, err := c.peek(source, tag)
		return m != nil || err != nil || c.waitsInVain(source)
	}
	for p := new(probe); !decided(); {
		c.probes.Push(&p.entry, key(source, tag), p)
		err := c.e.await(ctx, focus{peer: hot}, func() bool { return !p.entry.Queued() || decided() }, []*Signal{&p.signal, &c.changed})
		if p.entry.Queued() {
			p.entry.Remove()
		} else if c.unexpected[p2p.User].Find(p.wokenBy) != nil {
			c.wakeProbe(p.wokenBy)
		}
		if err != nil {
			return nil, err
		}
	}
	if m, err := c.peek(source, tag); m != nil || err != nil {
		return m, err
	}
	c.GiveUp(source)
	return c.peek(source, tag)
}

// ClaimActive waits for the oldest active message that may run, and claims it. A message may run if
// its tag is handled and none before it from its sender is waiting. Firing Changed makes it look
// again. It also returns the sender's Meta. It fails once the context is revoked, freed or closed.
func (c *Context) ClaimActive(handled func(tag int) bool) (found *Message, meta uint32, err error) {
	c.handling = false
	err = c.e.Doze(context.Background(), func() bool {
		found = c.firstRunnable(handled)
		return found != nil || c.Gate(p2p.Active) != nil
	}, &c.changed, &c.arrived)
	if err == nil {
		err = c.Gate(p2p.Active)
	}
	if err != nil {
		return nil, 0, err
	}
	found.Claim()
	c.handling = true
	return found, found.envelope.Meta, nil
}

func (c *Context) firstRunnable(handled func(tag int) bool) *Message {
	queue := &c.unexpected[p2p.Active]
	if m := queue.Find(match.Key{Source: match.Any, Tag: match.Any}); m == nil || handled(int(m.envelope.Tag)) {
		return m
	}
	var oldest *Message
	for turn := range c.members {
		// Starting after the last sender served keeps one sender from starving the others.
		source := (c.lastActive + 1 + turn) % len(c.members)
		oldest = queue.Find(match.Key{Source: int32(source), Tag: match.Any})
		if oldest != nil && handled(int(oldest.envelope.Tag)) {
			c.lastActive = source
			return oldest
		}
	}
	return nil
}
