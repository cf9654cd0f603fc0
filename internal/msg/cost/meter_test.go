package cost

import (
	"math"
	"testing"
	"time"
)

// path plays a rail to a Meter.
type path struct {
	Meter
	now, trip time.Duration
	bandwidth float64
}

func (p *path) wire(size int) time.Duration { return time.Duration(float64(size) / p.bandwidth * 1e9) }

// burst begins some pieces on the idle rail, and finds them ended batch at a time.
func (p *path) burst(batch int, sizes ...int) {
	for _, size := range sizes {
		p.Begin(size, p.now)
	}
	for p.now += p.trip; len(sizes) > 0; {
		found := sizes[:min(batch, len(sizes))]
		for _, size := range found {
			p.now += p.wire(size)
		}
		for _, size := range found {
			p.End(size, size, p.now)
		}
		p.Sample(p.now)
		sizes = sizes[len(found):]
	}
	p.now += 100 * time.Millisecond // idle time must not count
}

func (p *path) messages(n, batch int) {
	for range n {
		if p.WantsProbe() {
			p.burst(1, ProbeSize, 1<<20)
		}
		p.burst(batch, 1<<20, 1<<20, 1<<20, 1<<20)
	}
}

func (p *path) expect(t *testing.T) {
	t.Helper()
	if trip := p.trip + p.wire(ProbeSize); p.RoundTrip() != trip || math.Abs(p.Bandwidth()/p.bandwidth-1) > 0.05 {
		t.Errorf("a rail of %v and %g B/s is measured at %v and %g", trip, p.bandwidth, p.RoundTrip(), p.Bandwidth())
	}
}

func TestAMeterLearnsARailAndFollowsItsChanges(t *testing.T) {
	for batch := 1; batch <= 4; batch++ {
		p := path{trip: 4 * time.Microsecond, bandwidth: 25e9}
		p.messages(10, batch)
		p.expect(t)
		p.trip, p.bandwidth = 5*time.Millisecond, 4e8
		p.messages(200, batch)
		p.expect(t)
	}
}

func TestAPauseOfTheRankBarelyMovesAMeter(t *testing.T) {
	p := path{trip: 4 * time.Microsecond, bandwidth: 10e9}
	p.messages(10, 1)
	trip := p.RoundTrip()
	p.trip = 10 * time.Second
	if p.burst(1, ProbeSize, 1<<20); p.RoundTrip() != trip || p.Bandwidth() < 5e9 {
		t.Errorf("the rail is now measured at %v and %g B/s", p.RoundTrip(), p.Bandwidth())
	}
}

func TestWhatIsLearntChoosesTheProtocolForAWhile(t *testing.T) {
	for name, c := range map[string]struct {
		path
		size            int
		assumed, learnt Protocol
	}{
		"slow":    {path{trip: 4 * time.Microsecond, bandwidth: 1e9}, 256 << 10, Copy, Get},
		"distant": {path{trip: 400 * time.Microsecond, bandwidth: 8e9}, 1 << 20, Get, Copy},
	} {
		choose := func() Protocol { return c.Correct(Verbs(), c.now).rendezvous(Message{Size: c.size, CanGet: true}) }
		before := choose()
		c.messages(10, 1)
		learnt := choose()
		if c.now += trustedFor; before != c.assumed || learnt != c.learnt || choose() != c.assumed {
			t.Errorf("a %s rail takes %v, then %v, and later %v", name, before, learnt, choose())
		}
	}
}
