package railset

import (
	"math"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/host/nic"
)

const depth = 4

// device plays the rail of a lane.
type device struct {
	bandwidth float64
	trip      time.Duration
	distance  int

	ends        []time.Duration
	sizes       []int
	moved, most int
}

type array struct {
	set
	devices map[*link]*device
	now     time.Duration
}

func newArray(devices ...*device) *array {
	a := &array{devices: map[*link]*device{}}
	for i, d := range devices {
		l := newLink(1, string(rune('a'+i)), false, true)
		l.Lane = NewLane(nic.Shape{Depth: depth, MinPiece: 128 << 10, MaxPiece: 1 << 20, Distance: d.distance}, 8e9)
		a.devices[a.offer(l)] = d
	}
	return a
}

// move returns how long a message takes.
func (a *array) move(left int) time.Duration {
	for start := a.now; ; {
		for left > 0 {
			l, size := a.NextPiece(left, func(*link) bool { return true })
			if l == nil {
				break
			}
			d, free := a.devices[l], a.now+a.devices[l].trip
			if len(d.ends) > 0 {
				free = max(free, d.ends[len(d.ends)-1])
			}
			d.ends, d.sizes = append(d.ends, free+time.Duration(float64(size)/d.bandwidth*1e9)), append(d.sizes, size)
			d.most, left = max(d.most, len(d.ends)), left-size
			l.Lane.Begin(size, a.now)
		}
		var next *link
		for _, l := range a.All {
			if ends := a.devices[l].ends; len(ends) > 0 && (next == nil || ends[0] < a.devices[next].ends[0]) {
				next = l
			}
		}
		if next == nil {
			return a.now - start
		}
		d := a.devices[next]
		a.now, d.moved = d.ends[0], d.moved+d.sizes[0]
		next.Lane.End(d.sizes[0], d.sizes[0], a.now)
		next.Lane.Sample(a.now)
		d.ends, d.sizes = d.ends[1:], d.sizes[1:]
	}
}

// shares sends some messages, and returns each rail's part of them and the time of the last.
func (a *array) shares(messages, size int) (shares []float64, took time.Duration) {
	for _, d := range a.devices {
		d.moved = 0
	}
	for range messages {
		took = a.move(size)
	}
	for _, l := range a.All {
		shares = append(shares, float64(a.devices[l].moved)/float64(messages*size))
	}
	return shares, took
}

func TestPiecesAreStripedByWeightToABoundedDepth(t *testing.T) {
	const size, total = 32 << 20, 20e9
	devices := []*device{{bandwidth: 2e9}, {bandwidth: 12e9}, {bandwidth: 6e9, distance: 11}}
	for _, d := range devices {
		d.trip = 5 * time.Microsecond
	}
	a := newArray(devices...)
	a.move(size)
	shares, took := a.shares(4, size)
	for i, d := range devices {
		if math.Abs(shares[i]-d.bandwidth/total) > 0.02 || d.most != depth {
			t.Errorf("the rail of %g B/s has moved %.3f, with up to %d pieces in flight", d.bandwidth, shares[i], d.most)
		}
	}
	if took.Seconds() > 1.1*size/total {
		t.Errorf("a message takes %v", took)
	}
}

func TestASlowRailHoldsLittle(t *testing.T) {
	slow := &device{bandwidth: 10e6}
	a := newArray(slow)
	a.move(1 << 20)
	slow.most = 0
	if a.move(8 << 20); slow.most != 2 {
		t.Errorf("it has had %d pieces in flight", slow.most)
	}
}

func TestASlowRailIsPassedOverUntilItRecovers(t *testing.T) {
	slow := &device{bandwidth: 2e8}
	a := newArray(slow, &device{bandwidth: 10e9})
	a.shares(10, 1<<20)
	if shares, _ := a.shares(200, 1<<20); shares[0] > 0.005 {
		t.Errorf("it has moved %.3f", shares[0])
	}
	slow.bandwidth = 10e9
	a.shares(3000, 1<<20)
	if shares, _ := a.shares(10, 1<<20); shares[0] < 0.4 {
		t.Errorf("it has moved only %.3f since it recovered", shares[0])
	}
}

func TestASmallMessageTakesTheNearestOrQuickestRail(t *testing.T) {
	const trip = 5 * time.Microsecond
	for name, worse := range map[string]*device{
		"far":  {bandwidth: 10e9, trip: trip, distance: 11},
		"late": {bandwidth: 10e9, trip: 10 * trip},
	} {
		a := newArray(worse, &device{bandwidth: 10e9, trip: trip})
		a.shares(10, 4<<20)
		if shares, _ := a.shares(100, 100<<10); shares[0] > 0.05 {
			t.Errorf("the %s rail has moved %.2f", name, shares[0])
		}
	}
}

func TestTheStreamPrefersTheNearestRail(t *testing.T) {
	a := newArray(&device{distance: 11}, &device{distance: 22}, &device{distance: 2})
	first, far, near := a.All[0], a.All[1], a.All[2]
	if a.Primary != first || a.Nearer(far) || !a.Nearer(near) {
		t.Errorf("the primary is %s; nearer: %v and %v", a.Primary.Local, a.Nearer(far), a.Nearer(near))
	}
	if a.lose(first, true); a.Primary != near || a.Check() != nil {
		t.Errorf("the stream has failed over to %s: %v", a.Primary.Local, a.Check())
	}
}
