package pml

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/transport"
)

// sealedRetries is directRetries for ErrSealed. They are a millisecond apart, so the link has a second or more to break.
const sealedRetries = 1000

// rdmaSide is the end of a transfer that does a get or a put.
type rdmaSide interface {
	protocol() cost.Protocol
	request() *request
	// move copies a leading part of piece. It says how much it asked the link for, and how much it got.
	move(direct transport.Direct, region wire.Region, piece span.Span) (asked, moved int, err error)
	moved(piece span.Span)
	fallBack(left span.Span)
}

// rdmaOp is the get or put of one range, with its retries. Where the processor copies, it is a task. Where devices
// do, it hands the range to its peer's rdmaArray.
type rdmaOp struct {
	p      *peer
	side   rdmaSide // nil unless running
	region wire.Region
	left   span.Span
	// queued is set while it is among the engine's tasks, which can outlast the transfer.
	queued  bool
	retry   retry
	sealed  int // how often it has had ErrSealed
	striped *stripedOp
}

func (a *rdmaOp) begin(p *peer, side rdmaSide, region wire.Region, left span.Span) {
	a.p, a.side, a.region, a.left = p, side, region, left
	a.resume()
}

func (a *rdmaOp) resume() {
	if a.striped != nil {
		a.striped.enqueue()
	} else if !a.queued {
		a.queued = true
		a.p.e.schedule(a)
	}
}

// stop returns when no device of this process uses the buffer.
func (a *rdmaOp) stop() {
	a.retry.stop()
	if a.striped != nil {
		a.striped.stop()
	}
	a.side, a.sealed, a.striped = nil, 0, nil
}

func (a *rdmaOp) reusable() rdmaOp { return rdmaOp{queued: a.queued} }

func (a *rdmaOp) runnable() bool { return a.side != nil && a.striped == nil && !a.retry.waiting() }

func (a *rdmaOp) step() bool {
	if a.runnable() {
		a.advance()
	}
	a.queued = a.runnable()
	return a.queued
}

func (a *rdmaOp) advance() {
	rail := a.p.railTo(a.region)
	if rail == nil {
		a.failed(transport.ErrRefused)
		return
	}
	if rail.queue != nil {
		a.stripe()
		return
	}
	asked, n, err := a.side.move(rail.direct, a.region, span.Span{Start: a.left.Start, End: min(a.left.End, a.left.Start+stepBytes)})
	rail.traffic.countDirect(a.side.protocol(), n)
	if n == 0 {
		a.failed(err)
		return
	}
	if n < asked {
		countRetry(a.side, a.side.protocol(), err)
	}
	a.reached(a.left.Start + n)
}

// reached follows any progress. Everything before offset has been moved.
func (a *rdmaOp) reached(offset int) {
	a.retry.renew()
	if moved := (span.Span{Start: a.left.Start, End: offset}); moved.Len() > 0 {
		a.left.Start = offset
		a.side.moved(moved)
	}
}

// failed follows an attempt that has moved nothing.
func (a *rdmaOp) failed(err error) {
	side, e := a.side, a.p.e
	switch refused := errors.Is(err, transport.ErrRefused); {
	case !refused && a.retry.waiting():
		// Pieces that were in flight together fail together, and that is one attempt.
	case errors.Is(err, transport.ErrSealed) && a.sealed < sealedRetries:
		// The peer is dead or has dropped the rail, and we are about to learn which. Falling back
		// now could be towards a dead peer.
		a.sealed++
		a.retry.renew()
		a.retry.after(e, time.Millisecond, a.resume)
	case !refused && a.retry.again(e, a.resume):
		countRetry(side, side.protocol(), err)
	default:
		a.p.logFallback(side.protocol(), err)
		a.stop()
		side.fallBack(a.left)
	}
}

func countRetry(side rdmaSide, protocol cost.Protocol, cause error) {
	r := side.request()
	r.e.counters.retries[protocol]++
	r.traceStep("retry", protocol, cause)
}

func (p *peer) logFallback(protocol cost.Protocol, cause error) {
	p.e.cfg.Logger.Info("direct copy failed", zap.Int("peer", p.id), zap.Stringer("protocol", protocol), zap.Error(cause))
}
