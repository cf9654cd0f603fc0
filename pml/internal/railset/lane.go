package railset

import (
	"math"

	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/msg/cost"
)

// Lane is a rail's share of the gets and puts that devices do. It is zero on a rail that has no device.
type Lane struct {
	nic.Shape
	cost.Meter
	assumed float64 // bytes a second
	// passedOver counts the pieces that went elsewhere while it was idle, each by how many of its own that is worth.
	passedOver float64
}

// NewLane returns an idle lane. bandwidth, in bytes a second, is assumed until it has been measured.
func NewLane(shape nic.Shape, bandwidth float64) Lane { return Lane{Shape: shape, assumed: bandwidth} }

func (n *Lane) measured() bool { return n.Bandwidth() > 0 }

func (n *Lane) weight() float64 {
	if n.measured() {
		return n.Bandwidth()
	}
	return n.assumed
}

// window is what a measured lane carries in pipelineTime and a round trip. With no more in flight, frames wait
// little behind data, and a transfer that is given up soon has its buffer back.
func (n *Lane) window() int { return int(n.Bandwidth() * (pipelineTime + n.RoundTrip()).Seconds()) }

func (n *Lane) hasRoom() bool {
	return n.InFlight() < n.Depth && (n.InFlight() < 2 || !n.measured() || n.Queued() < n.window())
}

// finish estimates the seconds until the lane has moved size more bytes. Each unit of distance adds a percent:
// traffic between NUMA nodes costs the program too, so a far device has to be clearly the sooner.
func (n *Lane) finish(size int) float64 {
	return (n.RoundTrip().Seconds() + float64(n.Queued()+size)/n.weight()) * (1 + float64(n.Distance)/100)
}

// measuredBy reports that a piece of what is left is worth timing. The crumbs at the ends of messages are not.
func (n *Lane) measuredBy(left int) bool { return left >= min(cost.LeastSample, n.MinPiece) }

// cut returns the size of the piece that the lane is given. With seconds of work it ends when the others do.
func (n *Lane) cut(left int, seconds float64) int {
	// A probe is free only if the next piece can follow it at once.
	if n.WantsProbe() && n.Depth > 1 && left > n.MinPiece {
		return min(cost.ProbeSize, n.MinPiece)
	}
	if n.measuredBy(left) {
		n.passedOver = 0
	}
	// Whole pages keep neighbouring pieces from pinning the same one.
	const page = 4 << 10
	share := int(seconds*n.weight()) - n.Queued()
	size := (min(share, n.window()/n.Depth) + page - 1) / page * page
	return min(max(size, n.MinPiece), n.MaxPiece, left)
}

// pool is some lanes taken as one.
type pool struct {
	queued int
	weight float64
}

func (p *pool) add(n *Lane) { p.queued, p.weight = p.queued+n.Queued(), p.weight+n.weight() }

// finish is infinite for an empty pool.
func (p *pool) finish(size int) float64 { return float64(p.queued+size) / p.weight }

// NextPiece returns the usable rail that would move the next piece of a get or a put soonest, and the size of that
// piece. It returns nil if none has room, or if those without would have moved all that is left by then.
func (s *Set[L]) NextPiece(left int, usable func(L) bool) (next L, size int) {
	var none L
	var all, full pool
	least, lanes := math.Inf(1), make([]*Lane, 0, 16)
	for _, l := range s.All {
		n := &l.rail().Lane
		if n.Depth == 0 || l.rail().IsBroken() || !usable(l) {
			continue
		}
		lanes = append(lanes, n)
		switch all.add(n); {
		case n.InFlight() == 0 && n.passedOver >= remeasureAfter && n.measuredBy(left):
			return l, n.cut(left, 0)
		case n.hasRoom():
			if seconds := n.finish(min(left, n.MinPiece)); seconds < least {
				next, least = l, seconds
			}
		case n.measured():
			full.add(n)
		}
	}
	if next == none {
		return none, 0
	}
	chosen := &next.rail().Lane
	if least-chosen.RoundTrip().Seconds() > full.finish(left) {
		return none, 0
	}
	for _, n := range lanes {
		if n != chosen && n.InFlight() == 0 {
			n.passedOver += min(n.weight()/chosen.weight(), 1)
		}
	}
	return next, chosen.cut(left, all.finish(left))
}

// Nearer reports that a new rail should take the stream, because its device is nearer than the primary's.
func (s *Set[L]) Nearer(l L) bool {
	return s.sameTier(l) && l.rail().Lane.Distance < s.Primary.rail().Lane.Distance
}
