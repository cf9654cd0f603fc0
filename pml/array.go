package pml

import (
	"errors"
	"slices"

	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/rndv"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/transport"
)

// rdmaArray is the task that stripes a peer's gets and puts over its rails that have a device. They take turns, a
// piece at a time, so that a small message does not wait for all of a huge one.
type rdmaArray struct {
	waiting   fifo.Queue[*stripedOp]
	scheduled bool
}

// stripedOp is an rdmaOp in the array. It is never reused, because flights and the queue can outlast the transfer.
type stripedOp struct {
	op     *rdmaOp // nil once stopped
	p      *peer
	pieces rndv.Pieces
	queued bool
	// avoided is the rail on which it has just failed. The retry takes another if it can.
	avoided *rail
}

// flight is a piece that a device has been given.
type flight struct {
	of     *stripedOp
	piece  span.Span
	packed []byte // what the device uses in place of a buffer that is not contiguous
}

func (a *rdmaOp) stripe() {
	a.striped = &stripedOp{op: a, p: a.p, pieces: rndv.NewPieces(a.left)}
	a.striped.enqueue()
}

func (s *stripedOp) wantsRail() bool {
	return s.op != nil && s.pieces.Waiting() > 0 && !s.op.retry.waiting()
}

func (s *stripedOp) enqueue() {
	if !s.queued && s.wantsRail() {
		s.queued = true
		s.p.rdma.waiting.Push(s)
	}
	s.p.resumeRDMA()
}

func (p *peer) resumeRDMA() {
	if !p.rdma.scheduled && p.rdma.waiting.Len() > 0 {
		p.rdma.scheduled = true
		p.e.schedule(&p.rdma)
	}
}

// step posts one piece, since that may take a registration.
func (a *rdmaArray) step() bool {
	for a.waiting.Len() > 0 && !(*a.waiting.Front()).wantsRail() {
		a.waiting.Pop().queued = false
	}
	a.scheduled = a.waiting.Len() > 0 && (*a.waiting.Front()).post()
	if a.scheduled {
		a.waiting.Push(a.waiting.Pop())
	}
	return a.scheduled
}

func (s *stripedOp) canUse(r *rail) bool {
	return r != s.avoided && r.queue != nil && !r.IsBroken() && r.direct.Reaches(s.op.region)
}

// post reports false if nothing can be done until a flight ends.
func (s *stripedOp) post() bool {
	p := s.p
	if !slices.ContainsFunc(p.rails.All, s.canUse) {
		if s.avoided == nil {
			s.op.failed(transport.ErrRefused)
		}
		s.avoided = nil
		return true
	}
	r, size := p.rails.NextPiece(s.pieces.Waiting(), s.canUse)
	if r == nil {
		return false
	}
	f, work := s.take(size)
	now := p.e.now() // a device may do much of the work before Post returns
	err := r.queue.Post(work)
	if err == nil {
		r.flights = append(r.flights, f)
		r.Lane.Begin(f.piece.Len(), now)
		return true
	}
	f.free()
	s.pieces.End(f.piece, 0)
	// What is in flight may hold the very resources that are short, and frees them as it ends.
	if errors.Is(err, nic.ErrShortage) && slices.ContainsFunc(p.rails.All, func(r *rail) bool { return len(r.flights) > 0 }) {
		return false
	}
	s.avoided = r
	s.op.failed(err)
	return true
}

// take cuts the next piece.
func (s *stripedOp) take(size int) (flight, nic.Work) {
	buffer := &s.op.side.request().buffer
	memory, contiguous := buffer.Contiguous()
	if !contiguous {
		size = min(size, scratchSize)
	}
	f := flight{of: s, piece: s.pieces.Take(size)}
	work := nic.Work{Put: s.op.side.protocol() == cost.Put, Region: s.op.region, Offset: f.piece.Start}
	if contiguous {
		work.Local = memory[f.piece.Start:f.piece.End]
		return f, work
	}
	f.packed = s.p.e.pools.buffer(f.piece.Len())
	work.Local = f.packed
	if work.Put {
		buffer.Pack(f.packed, f.piece.Start)
	}
	return f, work
}

func (f flight) free() {
	if f.packed != nil {
		f.of.p.e.pools.freeBuffer(f.packed)
	}
}

// collect takes the results of the flights that have ended.
func (r *rail) collect() {
	for len(r.flights) > 0 {
		n, err := r.queue.Collect()
		if errors.Is(err, transport.ErrPending) {
			break
		}
		f := r.flights[0]
		r.flights = slices.Delete(r.flights, 0, 1)
		r.Lane.End(f.piece.Len(), n, r.p.e.now())
		if f.of.op != nil {
			f.land(r, n, err)
		}
		f.free()
		r.p.resumeRDMA()
	}
	r.Lane.Sample(r.p.e.now())
	if r.Lane.Bandwidth() > 0 {
		r.traffic.latency, r.traffic.bandwidth = r.Lane.RoundTrip()/2, r.Lane.Bandwidth()
	}
}

// land takes the result of a flight whose transfer is still running.
func (f flight) land(r *rail, n int, err error) {
	s, a := f.of, f.of.op
	s.pieces.End(f.piece, n)
	if n == 0 {
		s.avoided = r
		a.failed(err)
		return
	}
	// The path works. But a device answers for a frozen process too, so this does not count as hearing from the peer.
	r.NoteReceived()
	protocol := a.side.protocol()
	r.traffic.countDirect(protocol, n)
	if f.packed != nil && protocol == cost.Get {
		a.side.request().buffer.Unpack(f.packed[:n], f.piece.Start)
	}
	if n < f.piece.Len() {
		countRetry(a.side, protocol, err)
	}
	s.avoided = nil
	s.enqueue()
	a.reached(s.pieces.Reached())
}

// stop waits for the operation's flights on every rail, and so for those that are ahead of them.
func (s *stripedOp) stop() {
	s.op = nil
	for _, r := range s.p.rails.All {
		n := len(r.flights)
		for n > 0 && r.flights[n-1].of != s {
			n--
		}
		if n > 0 {
			r.queue.Settle(n)
			r.Ready()
		}
	}
	s.p.resumeRDMA()
}

// loseFlights has other rails take the pieces of one that has been removed. The caller seals its link before any
// of them can be posted. Until then the device may use the packed buffers, so those do not return to the pool.
func (r *rail) loseFlights() {
	for _, f := range r.flights {
		if s := f.of; s.op != nil {
			s.pieces.End(f.piece, 0)
			countRetry(s.op.side, s.op.side.protocol(), errRailLost)
			s.enqueue()
		}
	}
	r.flights = nil
	r.p.resumeRDMA()
}

var errRailLost = errors.New("the rail was lost")
