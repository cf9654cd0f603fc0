package pml

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/railset"
	"github.com/muster-ft/muster/pml/internal/span"
)

// A send from a device makes a rendezvous. Its RTS needs no data, so it keeps its place in the stream, and no later
// message waits behind the caller's kernel. A range that is due to be sent is first copied to a piece, and is copied
// again if its rail fails.

// keeping is the state of a small send, which like an eager one must not wait for its receive. It completes once its
// transfer has a copy of the data to go on from.
type keeping uint8

const (
	notKeeping keeping = iota
	toKeep
	copyingToKeep
)

// sendStaged is Send for a buffer that is OnDevice.
func (c *Context) sendStaged(ctx context.Context, b datatype.Buffer, op *p2p.Op) error {
	s, err := c.e.stage(b)
	// This caller sends nothing else meanwhile, so a small message can go as any other once it is on the host.
	if err == nil && b.Size() <= cost.SmallStaged && s.extent.Ready(nil) {
		b, err = control{c.e}.download(ctx, b, s.extent)
		s.extent.End()
		if err == nil {
			return c.Send(ctx, b, op)
		}
		s = nil
	}
	_, err = c.beginStaged(s, cmp.Or(err, ctx.Err()), b, op).Finish(ctx)
	return err
}

func (c *Context) beginStaged(s *staging, err error, b datatype.Buffer, op *p2p.Op) Request {
	var p *peer
	if err == nil {
		p, err = c.destination(b, op)
	}
	r := c.newRequest(op)
	r.staging = s
	return r.beginSend(p, err, b)
}

// offerStaged says what the RTS carries.
func (t *outgoing) offerStaged() wire.Carries {
	r, s := t.r, t.r.staging
	switch {
	case t.Size > cost.SmallStaged && t.canShare():
		return wire.CarriesShareable
	case t.Size <= cost.SmallStaged && !r.Synchronous && r.Listener == nil:
		s.keeping = toKeep
	}
	return wire.CarriesStaged
}

// resumeStaging does what has been waiting for the caller's stream, or for a piece.
func (t *outgoing) resumeStaging() {
	r, s := t.r, t.r.staging
	if !r.deviceReady() {
		return
	}
	if s.owesHandle {
		t.sendHandle()
	}
	if s.keeping == toKeep {
		t.keepSmall()
	}
	for s.keeping == notKeeping && s.wanted.Len() > 0 {
		next := s.wanted.Front()
		p := s.take(next.Span, t.Size)
		if p == nil {
			return
		}
		p.again, p.copying = next.Again, true
		next.Start = p.End
		if next.Len() == 0 {
			s.wanted.Pop()
		}
		r.deviceCopy(accel.Host(p.Bytes), s.part(p), func() {
			p.copying = false
			if p.attempt == s.attempt {
				t.queue(railset.Range{ID: t.ID, Span: p.Span, Again: p.again})
			} else {
				s.release(p)
				r.resumeStaging()
			}
		})
	}
}

func (t *outgoing) queue(part railset.Range) {
	t.p.rails.Pending.Push(part)
	t.p.resumeStriping()
}

// lacks reports a send whose byte at offset is on the device alone.
func (t *outgoing) lacks(offset int) bool {
	return t.r.staging != nil && t.r.staging.find(offset) == nil
}

// download takes a range that lacks its start. It is queued again, piece by piece.
func (t *outgoing) download(part railset.Range) {
	t.r.staging.wanted.Push(part)
	t.resumeStaging()
}

// stagedChunkSent releases the pieces that the links have taken whole. After a failover two may overlap.
func (t *outgoing) stagedChunkSent(chunk span.Span) {
	s := t.r.staging
	for i := len(s.pieces) - 1; i >= 0; i-- {
		p := s.pieces[i]
		if unsent := p.End - p.left; p.copying || unsent < chunk.Start || unsent >= chunk.End {
			continue
		}
		p.left = p.End - chunk.End
		if p.left <= 0 {
			s.release(p)
		}
	}
	if s.wanted.Len() > 0 {
		t.resumeStaging()
	}
}

func (t *outgoing) keepSmall() {
	r, s, e := t.r, t.r.staging, t.p.e
	s.keeping = notKeeping
	if !t.Delivering() || t.Size+messageOverhead > spillBudget-e.pools.spilled {
		return
	}
	s.keeping = copyingToKeep
	k := t.newCopier()
	k.data = make([]byte, t.Size)
	r.deviceCopy(accel.Host(k.data), s.extent, func() {
		// A receiver that has been asked to cancel may still do so.
		s.keeping = notKeeping
		if r.state == sending && r.out.Delivering() {
			k.takeOver(r)
			return
		}
		k.refund()
		r.resumeStaging()
	})
}

// requeueStaged is for a transfer that goes on from a copy on the host.
func (t *outgoing) requeueStaged() {
	s := t.r.staging
	parts := slices.Collect(s.wanted.All())
	for _, p := range s.pieces {
		if p.copying && p.attempt == s.attempt {
			parts = append(parts, railset.Range{ID: t.ID, Span: p.Span, Again: p.again})
		}
	}
	for _, part := range parts {
		t.queue(part)
	}
}
