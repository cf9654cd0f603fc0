package pml

import (
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/railset"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/pml/internal/stream"
)

const (
	// Chunks on a lone rail are acknowledged this much less often than frames: eight times to a pipeline.
	chunkAckDiscount = railset.MaxPipeline / 8 / stream.AckAfterBytes
	// stepBytes is how much a task copies before the rails are polled again.
	stepBytes = 1 << 20
)

// resumeStriping makes the peer a task if it has chunks to send.
func (p *peer) resumeStriping() {
	if !p.striping && p.rails.Pending.Len() > 0 {
		p.striping = true
		p.e.schedule(p)
	}
}

// step sends chunks until the rails are full, or it is the turn of other work.
func (p *peer) step() bool {
	for budget := stepBytes; p.rails.Pending.Len() > 0; {
		next := p.rails.Pending.Front()
		t := p.sends[next.ID]
		if t == nil || t.Err() != nil || next.Len() == 0 {
			p.rails.Pending.Pop()
			continue
		}
		if t.lacks(next.Start) {
			t.download(p.rails.Pending.Pop())
			continue
		}
		if budget <= 0 {
			// A small message should not wait for all of a huge one.
			if next.Len() > railset.MaxPipeline {
				p.rails.Pending.Push(p.rails.Pending.Pop())
			}
			return true
		}
		r := t.nextRail(next.Len())
		if r == nil {
			break
		}
		n := r.sendChunk(t, next.Span)
		next.Start += n
		if !next.Again {
			t.ChunkSent(n)
		}
		// Packing small blocks costs more for each byte.
		budget -= n * (datatype.PieceBytes / t.r.buffer.Piece())
	}
	p.striping = false
	return false
}

// soonestRail picks the rail for the next chunk, or nil. It reads the clock only if there is a choice.
func (p *peer) soonestRail(left int) *rail {
	// A lossless primary shares with no other rail, and has no pipeline to weigh.
	if r := p.rails.Primary; r != nil && r.Lossless && r.TakesChunks() {
		return r
	}
	var now time.Duration
	if p.rails.Striped() {
		now = p.e.now()
	}
	return p.rails.Soonest(left, now)
}

// sendChunk sends the start of a range, and returns how much that was.
func (r *rail) sendChunk(t *outgoing, want span.Span) int {
	e := r.p.e
	n := min(want.Len(), r.Traits.Chunk)
	if r.p.rails.Striped() {
		n = min(n, railset.StripeUnit)
	}
	data, borrowed := t.bytes(want.Start, n)
	if r.NeedsSample() {
		r.StartSample(e.now())
	}
	n = r.link.SendChunk(t.ID, want.Start, data)
	if n == 0 {
		r.ChunkRefused()
		return 0
	}
	if !borrowed {
		r.link.Release(t.ID)
	}
	r.traffic.countSent(n)
	e.counters.sent[cost.Copy].bytes += n
	r.loopBack()
	r.ChunkSent(t.ID, span.Span{Start: want.Start, End: want.Start + n})
	if t.r.staging != nil {
		t.stagedChunkSent(span.Span{Start: want.Start, End: want.Start + n})
	}
	if !r.Lossless {
		e.needSweep()
	}
	return n
}

func (r *rail) onChunksAcked(total int) error {
	rose, err := r.AckChunks(total)
	if !rose {
		return err
	}
	p := r.p
	promote := p.rails.Measure(r, p.e.now())
	if promote {
		p.setPrimary(r)
	}
	p.resumeStriping()
	return nil
}

// Target implements transport.Sink.
func (r *rail) Target(id uint64, offset, n int) []byte {
	if t := r.transfer(id, offset, n); t != nil {
		if memory, ok := t.r.buffer.Contiguous(); ok {
			return memory[offset : offset+n]
		} else if s := t.r.staging; s != nil {
			_, target := s.target(offset, n)
			return target
		}
	} else if m := r.p.offers[id]; m != nil && !r.IsBroken() {
		return m.stashTarget(offset, n)
	}
	return nil
}

// Chunk implements transport.Sink. A chunk may be a repeat, or outlive its transfer.
func (r *rail) Chunk(id uint64, offset int, data []byte) {
	if r.IsBroken() {
		return
	}
	r.traffic.countReceived(len(data))
	r.NoteReceived()
	if !r.Lossless {
		r.NoteProgress()
		r.chunkBytes += len(data)
		// Nothing is kept for a chunk, so on a lone rail its acknowledgement need only keep the pipeline open.
		r.oweAck(len(data)/chunkAckDiscount + 1)
		if r.p.rails.Striped() {
			r.ackNow()
		}
	}
	if t := r.transfer(id, offset, len(data)); t != nil && t.r.staging != nil {
		t.stageChunk(offset, data)
	} else if t != nil {
		// Where data is the target itself, copy sees that and moves nothing.
		t.r.buffer.Unpack(data, offset)
		t.arrived(cost.Copy, span.Span{Start: offset, End: offset + len(data)})
	} else if m := r.p.offers[id]; m != nil {
		m.stashChunk(offset, data)
	}
}

// transfer returns the running transfer that a chunk fits into, or nil.
func (r *rail) transfer(id uint64, offset, n int) *incoming {
	m := r.p.offers[id]
	if m == nil || m.transfer == nil || m.transfer.err != nil || r.IsBroken() || offset < 0 || offset > m.transfer.Size-n {
		return nil
	}
	return m.transfer
}
