package pml

import (
	"github.com/muster-ft/muster/pml/internal/railset"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/pml/internal/stream"
)

// Where a round trip is dear, the chunks of a middling message are pushed: they follow its RTS without waiting for
// a CTS. If the receive is posted they land in place, and otherwise in a stash. A receiver that cannot use them
// rewinds the transfer, which then goes on as any other.

// maxPush is the longest such message. Beyond it a round trip counts for little, and the copy from a stash for much.
const maxPush = 1 << 20

// mayPush reports whether the transfer is one to push. A synchronous send is not, since a sender that has given
// all its chunks away can no longer fail. It may have to keep a copy instead, so there must be room for one.
func (t *outgoing) mayPush() bool {
	p, r := t.p, t.p.rails.Primary
	return r != nil && r.Cost.Distant && r.direct == nil && !p.rails.Striped() && !t.r.Synchronous &&
		t.Size > 0 && t.Size <= maxPush && p.pushed+t.Size <= p.e.window && t.Size <= spillBudget-p.e.pools.spilled
}

// readBeforePushing is for a rank that has waited for its core. The other rank's message of the same collective is
// often there by then, and its FIN can share the system call of the push.
func (c *Context) readBeforePushing(rank int) {
	if p := c.e.known(c.members[rank]); p != nil && p.rails.Inbound != nil && p.rails.Inbound.Cost.Distant {
		c.e.notePolling()
		p.rails.Inbound.link.Poll()
	}
}

// push follows the RTS, which has just been posted.
func (t *outgoing) push() {
	p, whole := t.p, span.Span{End: t.Size}
	t.pushed, t.offerEnd = true, p.stream.Posted()
	p.pushed += t.Size
	_, _ = t.OnCTS(whole) // a new transfer serves its whole range
	p.rails.Pending.Push(railset.Range{ID: t.ID, Span: whole})
	// The link gets both before it is flushed, so that they share a system call.
	p.offerFrames()
	if !p.striping && p.step() {
		p.resumeStriping()
	}
}

func (t *outgoing) endPush() {
	if t.pushed {
		t.pushed = false
		t.p.pushed -= t.Size
	}
}

// nextRail picks the rail for the next chunk, or nil. A pushed chunk must not overtake its RTS, so until that is
// acknowledged it goes behind it on the primary.
func (t *outgoing) nextRail(left int) *rail {
	p := t.p
	if !t.pushed || p.stream.Acked() >= t.offerEnd {
		return p.soonestRail(left)
	}
	if r := p.rails.Primary; p.stream.State() == stream.Open && p.stream.Sent() >= t.offerEnd && r.TakesChunks() {
		return r
	}
	return nil
}

// pushing says what has become of a message's pushed chunks.
type pushing uint8

const (
	unpushed pushing = iota // there are none, or they go to its transfer
	stashing                // all that have come are in its stash
	spoiled                 // some were dropped
)

// stashTarget returns where pushed bytes belong while their message has no transfer, or nil if not in the stash.
func (m *Message) stashTarget(offset, n int) []byte {
	p := m.from
	if m.pushing != stashing || offset < 0 || offset > len(m.stash) || n > m.size-offset {
		return nil
	}
	if m.stash == nil {
		if p.stashed+m.size > p.e.window {
			return nil
		}
		p.stashed += m.size
		m.stash = p.e.pools.buffer(m.size)[:0]
	}
	return m.stash[offset : offset+n]
}

func (m *Message) stashChunk(offset int, data []byte) {
	if target := m.stashTarget(offset, len(data)); target != nil {
		copy(target, data) // which moves nothing if data is the target
		m.stash = m.stash[:max(len(m.stash), offset+len(data))]
	} else if m.pushing == stashing {
		m.endPushing(spoiled)
	}
}

func (m *Message) endPushing(next pushing) {
	if m.stash != nil {
		m.from.stashed -= m.size
		m.from.e.pools.freeBuffer(m.stash)
	}
	m.pushing, m.stash = next, nil
}

// takePushed starts the transfer of a message that was pushed, or asks for it to be offered again.
func (r *request) takePushed(m *Message) {
	if m.pushing == spoiled || r.staging != nil || r.buffer.Size() < m.size || r.isForeign(&m.envelope, m.size) {
		m.rewind()
		return
	}
	t, early := m.startTransfer(r), span.Span{End: len(m.stash)}
	t.expectChunks()
	r.traceStep("protocol", t.Protocol, nil)
	r.buffer.Unpack(m.stash, 0)
	m.endPushing(unpushed)
	if early.Len() > 0 {
		t.arrived(t.Protocol, early)
	}
}
