package pml

import (
	"math"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/span"
)

// A receive into a device matches as any other, and holds its message until the work on the caller's stream has
// ended. The data is on the device before the delivery is committed, so a canceled receive can still give the
// message back. A rendezvous asks for no more than its pieces hold.

// takesAtOnce reports a receive that can be filled in the middle of a poll.
func (r *request) takesAtOnce() bool { return r.bufferless == nil && r.staging == nil }

// stageReceive may release the lock.
func (r *request) stageReceive(b datatype.Buffer) (err error) {
	if r.staging, err = r.e.stage(b); err == nil {
		r.staging.receives = true
	}
	return err
}

// upload copies a whole message to the device, if its receive's buffer is on one. It reports whether that is done.
func (m *Message) upload() bool {
	r, s := m.receive, m.receive.staging
	if s == nil || r.isForeign(&m.envelope, m.size) {
		return true
	}
	size := min(m.size, r.buffer.Size())
	for m.unpacked < size {
		p := s.take(span.Span{Start: m.unpacked, End: size}, size)
		if p == nil {
			return false
		}
		m.unpacked += copy(p.Bytes, m.data[p.Start:])
		r.uploadPiece(p, nil)
	}
	return s.copies == 0
}

// uploadPiece takes a full piece, of a transfer unless that is nil.
func (r *request) uploadPiece(p *piece, t *incoming) {
	s := r.staging
	p.copying = true
	r.deviceCopy(s.part(p), accel.Host(p.Bytes), func() {
		s.release(p)
		if t != nil && p.attempt == s.attempt {
			t.arrived(cost.Copy, p.Span)
		}
		if r.staging == s {
			r.resumeStaging()
		}
	})
}

// startStaged is startRendezvous for a buffer on a device.
func (r *request) startStaged(m *Message) {
	t, to := m.startTransfer(r), cost.Staged
	if t.Size > 0 && m.offer.Guard == wire.ByTicket && r.staging.extent.Device().Imports() {
		to = cost.Shareable
	}
	t.Protocol = r.e.cfg.Protocols.OnDevice(t.Size, m.memory, to)
	r.traceStep("protocol", t.Protocol, nil)
	if t.pulls() {
		t.askForHandle()
	}
	t.askForPieces()
	if t.Size == 0 {
		t.tryComplete()
	}
}

func (t *incoming) askForPieces() {
	m, s := t.m, t.r.staging
	for s.asked < t.Size && !t.pulls() && m.offer.Serves() {
		p := s.take(span.Span{Start: s.asked, End: t.Size}, t.Size)
		if p == nil {
			return
		}
		c := wire.Control{Kind: wire.KindCTS, ID: m.offer.ID, Offset: p.Start, Length: p.Len()}
		s.asked = p.End
		if s.asked < t.Size {
			c.Code = wire.More
		}
		t.expectChunks()
		m.from.control(c, nil)
	}
}

// target returns the piece that waits for a chunk and the chunk's place in it, or nil for a chunk that is a repeat.
func (s *staging) target(offset, n int) (*piece, []byte) {
	if p := s.find(offset); p != nil && n <= p.End-offset {
		return p, p.Bytes[offset-p.Start:][:n]
	}
	return nil, nil
}

func (t *incoming) stageChunk(offset int, data []byte) {
	p, target := t.r.staging.target(offset, len(data))
	if p == nil {
		return
	}
	copy(target, data) // which moves nothing if data is the target
	p.left -= p.arrived.Add(span.Span{Start: offset, End: offset + len(data)})
	if p.left == 0 {
		t.r.uploadPiece(p, t)
	}
}

// outlives reports a receive whose message is all here, and comes before any that its sender's death cuts short. It
// only waits for a device, its own or an earlier receive's, and would have finished by now without one.
func (r *request) outlives(firstLost uint64) bool {
	m := r.message
	return r.state == receiving && m.whole && !m.offered && !m.unwinding && m.order < firstLost
}

// firstLost returns the place in a failed member's stream of the first message whose receive will fail.
func (p *peer) firstLost(c *Context) uint64 {
	first := uint64(math.MaxUint64)
	for _, m := range p.offers {
		if m.c == c && m.receive != nil {
			first = min(first, m.order)
		}
	}
	return first
}
