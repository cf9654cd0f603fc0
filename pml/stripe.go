package pml

import (
	"math"
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/pml/internal/stream"
)

const (
	// A rail's pipeline holds what it can carry in pipelineTime, within bounds. The rails then
	// finish a message at about the same moment, and control frames wait little behind data.
	pipelineTime             = 8 * time.Millisecond
	minPipeline, maxPipeline = 4 * stream.AckAfterBytes, 16 << 20
	// Chunks on a lone rail are acknowledged this much less often than frames: eight times to a pipeline.
	chunkAckDiscount = maxPipeline / 8 / stream.AckAfterBytes
	// stripeUnit is the chunk size when there are rails to choose from.
	stripeUnit = 256 << 10
	// A rail that is passed over as slow is measured again after this many times what a chunk takes on it.
	remeasureAfter = 32
	// The stream moves to a rail that is this many times as fast as the primary.
	primaryFactor = 4
	// stepBytes is how much a task copies before the rails are polled again.
	stepBytes = 1 << 20
)

// chunkRange is a range of a transfer that its receiver has asked for. The transfer may have ended since.
type chunkRange struct {
	id uint64
	span.Span
	again bool // it has been sent before
}

// unackedChunk is a chunk that has not been acknowledged.
type unackedChunk struct {
	chunkRange
	end int // the rail's count of bytes sent, after this chunk
}

// stripe is a rail's share of the chunks.
type stripe struct {
	unackedChunks fifo.Queue[unackedChunk]
	sent, acked   int
	full          bool // until the link is ready again
	refused       bool // the last chunk that it was offered

	bandwidth   float64 // bytes a second
	measured    bool
	sampleAt    time.Duration
	sampleAcked int
}

// striped reports that chunks have a choice of rails. All are then polled and acknowledged promptly:
// a rail that waited for its turn would be measured as slow, and get ever less.
func (p *peer) striped() bool { return len(p.rails) > 1 && !p.primary.Lossless }

func (p *peer) resumeStriping() {
	if !p.striping && p.chunkQueue.Len() > 0 {
		p.striping = true
		p.e.schedule(p)
	}
}

// step sends chunks until the rails are full, or it is the turn of other work.
func (p *peer) step() bool {
	for budget := stepBytes; p.chunkQueue.Len() > 0; {
		next := p.chunkQueue.Front()
		t := p.sends[next.id]
		if t == nil || t.err != nil || next.Len() == 0 {
			p.chunkQueue.Pop()
			continue
		}
		if budget <= 0 {
			// A small message should not wait for all of a huge one.
			if next.Len() > maxPipeline {
				p.chunkQueue.Push(p.chunkQueue.Pop())
			}
			return true
		}
		r := p.soonestRail(next.Len())
		if r == nil {
			break
		}
		n := r.sendChunk(t, next.Span)
		next.Start += n
		if !next.again {
			t.unsent -= n
		}
		// A layout of small blocks is dear by the byte.
		budget -= n * (datatype.PieceBytes / t.r.buffer.Piece())
	}
	p.striping = false
	return false
}

// soonestRail returns the rail with room that would deliver the next chunk of a range first. It
// returns nil if there is none, or if a busy rail would have delivered all that is left by then.
func (p *peer) soonestRail(left int) *rail {
	var soonest *rail
	least, alone := math.Inf(1), math.Inf(1)
	for _, r := range p.rails {
		if r.broken || r != p.primary && !p.sameTier(r) {
			continue
		}
		switch queued := r.sent - r.acked; {
		case r.full && queued == 0:
			// Nothing tells when it will have room.
		case r.full || queued >= r.pipeline():
			alone = min(alone, float64(queued+left)/r.bandwidth)
		case queued == 0 && left > 2*stripeUnit && p.striped() && r.needsMeasuring():
			return r
		default:
			if seconds := float64(queued+min(left, stripeUnit)) / r.bandwidth; seconds < least {
				soonest, least = r, seconds
			}
		}
	}
	if least > alone {
		return nil
	}
	return soonest
}

func (r *rail) needsMeasuring() bool {
	return (r.p.e.now() - r.sampleAt).Seconds() > remeasureAfter*stripeUnit/r.bandwidth
}

func (r *rail) pipeline() int {
	switch {
	case !r.p.striped():
		return maxPipeline
	case !r.measured:
		return minPipeline
	}
	return min(max(int(r.bandwidth*pipelineTime.Seconds()), minPipeline), maxPipeline)
}

// sendChunk sends the start of a range, and returns how much that was.
func (r *rail) sendChunk(t *outgoing, want span.Span) int {
	e := r.p.e
	n := min(want.Len(), r.Traits.Chunk)
	if r.p.striped() {
		n = min(n, stripeUnit)
	}
	data, borrowed := t.bytes(want.Start, n)
	// Time spent refusing counts against a rail, but not time without work.
	if !r.Lossless && r.sent == r.acked && !r.refused {
		r.sampleAt, r.sampleAcked = e.now(), r.acked
	}
	n = r.link.SendChunk(t.id, want.Start, data)
	r.refused = n == 0
	if r.refused {
		r.full = true
		return 0
	}
	if !borrowed {
		r.link.Release(t.id)
	}
	r.traffic.countSent(n)
	e.counters.sent[cost.Copy].bytes += n
	r.loopBack()
	if !r.Lossless {
		r.sent += n
		r.unackedChunks.Push(unackedChunk{chunkRange{t.id, span.Span{Start: want.Start, End: want.Start + n}, true}, r.sent})
		e.needSweep()
	}
	return n
}

func (r *rail) onChunksAcked(total int) error {
	if total < r.acked || total > r.sent {
		return wire.ErrMalformed
	}
	if total == r.acked {
		return nil
	}
	r.acked = total
	for r.unackedChunks.Len() > 0 && r.unackedChunks.Front().end <= total {
		r.unackedChunks.Pop()
	}
	r.measure()
	r.p.resumeStriping()
	return nil
}

// measure updates the bandwidth from a stretch during which the rail always had work.
func (r *rail) measure() {
	const weight = 0.25
	now := r.p.e.now()
	elapsed, bytes := now-r.sampleAt, r.acked-r.sampleAcked
	if bytes < stripeUnit || elapsed < pipelineTime && r.acked < r.sent && r.measured {
		return
	}
	sample := float64(bytes) / elapsed.Seconds()
	if !r.measured {
		r.bandwidth, r.measured = sample, true
	}
	r.bandwidth += weight * (sample - r.bandwidth)
	r.sampleAt, r.sampleAcked = now, r.acked
	if p := r.p; p.sameTier(r) && p.primary.measured && r.bandwidth > primaryFactor*p.primary.bandwidth {
		p.setPrimary(r)
	}
}

// requeue gives a failed rail's unacknowledged chunks to the others.
func (r *rail) requeue() {
	for r.unackedChunks.Len() > 0 {
		r.p.chunkQueue.Push(r.unackedChunks.Pop().chunkRange)
	}
}

// Target implements transport.Sink.
func (r *rail) Target(id uint64, offset, n int) []byte {
	if t := r.transfer(id, offset, n); t != nil {
		if memory, ok := t.r.buffer.Contiguous(); ok {
			return memory[offset : offset+n]
		}
	}
	return nil
}

// Chunk implements transport.Sink. A chunk may be a repeat, or outlive its transfer.
func (r *rail) Chunk(id uint64, offset int, data []byte) {
	if r.broken {
		return
	}
	r.traffic.countReceived(len(data))
	r.everReceived = true
	if !r.Lossless {
		r.chunkBytes += len(data)
		// Nothing is kept for a chunk, so on a lone rail its acknowledgement need only keep the pipeline open.
		r.oweAck(len(data)/chunkAckDiscount + 1)
		if r.p.striped() {
			r.ackNow()
		}
	}
	if t := r.transfer(id, offset, len(data)); t != nil {
		// Where data is the target itself, copy sees that and moves nothing.
		t.r.buffer.Unpack(data, offset)
		t.arrived(cost.Copy, span.Span{Start: offset, End: offset + len(data)})
	}
}

// transfer returns the running transfer that a chunk fits into, or nil.
func (r *rail) transfer(id uint64, offset, n int) *incoming {
	m := r.p.offers[id]
	if m == nil || m.transfer == nil || m.transfer.err != nil || r.broken || offset < 0 || offset > m.transfer.size-n {
		return nil
	}
	return m.transfer
}
