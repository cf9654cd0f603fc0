package railset

import (
	"math"
	"time"

	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/pml/internal/span"
)

const (
	// A rail's pipeline holds what it can carry in pipelineTime, within bounds. The rails then finish a
	// message at about the same moment, and control frames wait little behind data.
	pipelineTime = 8 * time.Millisecond
	minPipeline  = 512 << 10
	// MaxPipeline is the most that a rail has unacknowledged, and what a lone rail always may.
	MaxPipeline = 16 << 20
	// StripeUnit is the chunk size when there are rails to choose from.
	StripeUnit = 256 << 10
	// A rail that is passed over as slow is measured again after this many times what a chunk takes on it.
	remeasureAfter = 32
	// The stream moves to a rail that is this many times as fast as the primary.
	primaryFactor = 4
)

// Range is a part of a transfer that its receiver has asked for. The transfer may have ended since.
type Range struct {
	ID uint64
	span.Span
	Again bool // it has been sent before
}

type unackedChunk struct {
	Range
	end int // the rail's count of bytes sent, after this chunk
}

// room says whether a link takes chunks.
type room uint8

const (
	taking   room = iota
	full          // it has refused one, and has not been ready since
	retrying      // it has been ready since, and has yet to take one
)

// pipeline is a rail's share of the chunks, and the measurement of its speed.
type pipeline struct {
	unacked     fifo.Queue[unackedChunk]
	sent, acked int // bytes
	room        room

	bandwidth   float64 // bytes a second
	measured    bool
	sampleAt    time.Duration
	sampleAcked int
}

// Striped reports that chunks have a choice of rails. All must then be polled and acknowledged promptly:
// a rail that waited for its turn would be measured as slow, and get ever less.
func (s *Set[L]) Striped() bool { return len(s.All) > 1 && !s.Primary.rail().lossless }

// Soonest returns the rail with room that would deliver the next chunk of a range first. It returns nil if
// there is none, or if a busy rail would have delivered all that is left by then. now matters only if Striped.
func (s *Set[L]) Soonest(left int, now time.Duration) L {
	var soonest, none L
	least, alone, striped := math.Inf(1), math.Inf(1), s.Striped()
	for _, l := range s.All {
		r := l.rail()
		if r.IsBroken() || l != s.Primary && (!s.sameTier(l) || r.isAvoided()) {
			continue
		}
		switch queued := r.sent - r.acked; {
		case r.room == full && queued == 0:
			// Nothing tells when it will have room.
		case r.room == full || queued >= r.capacity(striped):
			alone = min(alone, float64(queued+left)/r.bandwidth)
		case queued == 0 && left > 2*StripeUnit && striped && r.needsMeasuring(now):
			return l
		default:
			if seconds := float64(queued+min(left, StripeUnit)) / r.bandwidth; seconds < least {
				soonest, least = l, seconds
			}
		}
	}
	if least > alone {
		return none
	}
	return soonest
}

func (p *pipeline) needsMeasuring(now time.Duration) bool {
	return (now - p.sampleAt).Seconds() > remeasureAfter*StripeUnit/p.bandwidth
}

func (p *pipeline) capacity(striped bool) int {
	switch {
	case !striped:
		return MaxPipeline
	case !p.measured:
		return minPipeline
	}
	return min(max(int(p.bandwidth*pipelineTime.Seconds()), minPipeline), MaxPipeline)
}

// NeedsSample reports a rail that has had no work, so that StartSample should come before its next chunk. Time
// without work does not count against a rail, but time spent refusing chunks does.
func (r *Rail) NeedsSample() bool { return !r.lossless && r.sent == r.acked && r.room == taking }

// StartSample starts the stretch over which the rail is next measured.
func (r *Rail) StartSample(now time.Duration) { r.sampleAt, r.sampleAcked = now, r.acked }

// ChunkSent notes that the link has taken a chunk. Unless it is lossless, the range is kept until it is acknowledged.
func (r *Rail) ChunkSent(id uint64, chunk span.Span) {
	r.room = taking
	if !r.lossless {
		r.sent += chunk.Len()
		r.unacked.Push(unackedChunk{Range{id, chunk, true}, r.sent})
	}
}

// ChunkRefused notes that the link is full. It is offered no more until NoteReady.
func (r *Rail) ChunkRefused() { r.room = full }

// TakesChunks reports a rail that is neither broken nor full.
func (r *Rail) TakesChunks() bool { return !r.IsBroken() && r.room != full }

// NoteReady notes that the link may take chunks again.
func (r *Rail) NoteReady() {
	if r.room == full {
		r.room = retrying
	}
}

// UnackedChunks returns how many chunks would be sent again if the rail failed.
func (r *Rail) UnackedChunks() int { return r.unacked.Len() }

// AckChunks takes the peer's count of the chunk bytes that it has had on the rail, and reports whether it rose.
func (r *Rail) AckChunks(total int) (rose bool, err error) {
	if total < r.acked || total > r.sent {
		return false, wire.ErrMalformed
	}
	rose, r.acked = total > r.acked, total
	for r.unacked.Len() > 0 && r.unacked.Front().end <= total {
		r.unacked.Pop()
	}
	return rose, nil
}

// Measure follows an acknowledgement. It updates the rail's bandwidth, from a stretch during which it always had
// work, and reports that it is now so much faster than the primary that it should take over.
func (s *Set[L]) Measure(l L, now time.Duration) (promote bool) {
	const weight = 0.25
	r := l.rail()
	elapsed, bytes := now-r.sampleAt, r.acked-r.sampleAcked
	if bytes < StripeUnit || elapsed < pipelineTime && r.acked < r.sent && r.measured {
		return false
	}
	// A coarse clock may not have moved, and an infinite bandwidth would turn the average into NaN.
	sample := float64(bytes) / max(elapsed, time.Microsecond).Seconds()
	if !r.measured {
		r.bandwidth, r.measured = sample, true
	}
	r.bandwidth += weight * (sample - r.bandwidth)
	r.StartSample(now)
	primary := s.Primary.rail()
	return s.sameTier(l) && primary.measured && r.bandwidth > primaryFactor*primary.bandwidth
}
