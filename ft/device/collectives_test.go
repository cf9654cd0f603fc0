package device_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// fractions round differently if they are added in another order.
var fractions = sync.OnceValue(func() []float64 {
	random, numbers := rand.New(rand.NewPCG(ranktest.Seed, 2)), make([]float64, 8191)
	for i := range numbers {
		numbers[i] = random.NormFloat64()
	}
	return numbers
})

// compose takes the halves of a number's bits for those of a map x -> a*x+b, so it does not commute.
var compose = ft.NewOp(func(in, inout []float64) {
	for i := range in {
		f, g := math.Float64bits(in[i]), math.Float64bits(inout[i])
		a, b := uint32(f>>32|1)*uint32(g>>32|1), uint32(g>>32|1)*uint32(f)+uint32(g)
		inout[i] = math.Float64frombits(uint64(a)<<32 | uint64(b))
	}
}, false)

var add = ft.NewOp(func(in, inout []float64) {
	for i := range in {
		inout[i] += in[i]
	}
}, true)

// A trial is one collective at one size, with its answer on the host.
type trial struct {
	*rank
	collective
	arguments
	what  string
	grain int // divides every count
	// own is where this rank's block begins in the larger buffer.
	own                 int
	sent, blank, answer []float64
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

// newTrial gives each rank a block of about so many grains.
func (r *rank) newTrial(c collective, op ft.Op, grain, grains int) *trial {
	r.Helper()
	t := &trial{rank: r, collective: c, grain: grain, arguments: arguments{c: r.World, op: op, root: r.random.IntN(r.size)}}
	shift := r.random.IntN(3)
	count := func(from, to int) int {
		if !c.uneven {
			return grain * grains
		} else if c.form != exchanged {
			from = 0
		}
		return grain * grains * ((2*from + to + shift) % 3)
	}
	for other := range r.size {
		t.counts, t.incoming = append(t.counts, count(r.me, other)), append(t.incoming, count(other, r.me))
	}
	send, recv := sum(t.counts), sum(t.counts)
	switch c.form {
	case broadcast:
		send = 0
	case gathered:
		send = t.counts[r.me]
	case scattered, reducedAndScattered:
		recv = t.counts[r.me]
	case exchanged:
		recv = sum(t.incoming)
	}
	if c.form != reduction {
		t.own = sum(t.counts[:r.me])
	}
	t.what = fmt.Sprintf("%s of %d and %d elements with root %d", c.name, send, recv, t.root)
	t.sent, t.blank = cycle(fractions(), 1+r.me, send), cycle(fractions(), 100+r.me, recv)
	t.answer = slices.Clone(t.blank)
	t.send, t.recv = ft.Slice(t.sent), ft.Slice(t.answer)
	r.check(t.what, t.call(r.Ctx, t.arguments))
	return t
}

// perform makes the blocking call or the other, as the seed has it.
func (t *trial) perform(what string, send, recv ft.Buffer) {
	t.Helper()
	if t.send, t.recv = send, recv; t.random.IntN(2) == 0 {
		t.check(what, t.call(t.Ctx, t.arguments))
	} else {
		t.check(what+", nonblocking", t.wait(t.begin(t.arguments)))
	}
}

// apart runs the collective on two buffers.
func (t *trial) apart(via route) {
	t.Helper()
	what := fmt.Sprintf("%s from %v to %v", t.what, via.from, via.to)
	out, in := lay(t.rank, via.from, t.sent, t.grain), lay(t.rank, via.to, t.blank, t.grain)
	t.perform(what, out.buffer(), in.buffer())
	in.finish(what, t.answer)
	out.finish(what+": what was sent", t.sent)
}

// inPlace runs it on one buffer, of which the smaller is a part. The answer is the host's to the same call.
func (t *trial) inPlace(p placement) {
	t.Helper()
	what, data := t.what+" in place", t.sent
	sendAt, recvAt := 0, t.own
	switch t.form {
	case broadcast, exchanged:
		return
	case reducedAndScattered:
		recvAt *= t.random.IntN(2)
	case gathered:
		data, sendAt, recvAt = slices.Clone(t.blank), t.own, 0
		copy(data[t.own:], t.sent)
	}
	want, m := slices.Clone(data), lay(t.rank, p, data, t.grain)
	t.perform(what, ft.Slice(want[sendAt:][:len(t.sent)]), ft.Slice(want[recvAt:][:len(t.blank)]))
	t.perform(what, m.part(sendAt, len(t.sent)), m.part(recvAt, len(t.blank)))
	m.finish(what, want)
}

// mixed returns a route that differs from rank to rank, and has no device at some.
func (r *rank) mixed() route {
	routes := append([]route{{}, {}, {}, {onDevice, onDevice}, {onDevice, onDevice}}, allRoutes...)
	r.random.Shuffle(len(routes), func(i, j int) { routes[i], routes[j] = routes[j], routes[i] })
	return routes[r.me]
}

// alternating puts every other rank's buffers on the device.
func (r *rank) alternating() placement { return placement{onDevice: (r.me+r.random.IntN(2))%2 == 0} }

// largeGrains makes the larger buffer of a collective a little over 1 MiB.
func (r *rank) largeGrains(grain int) int { return mib/8/grain/r.size + 1 }

func (r *rank) everyCollective() {
	const grain = 257
	residentGrains := resident/8/grain/r.size + 1
	for _, c := range collectives {
		for _, size := range [][2]int{{1, 0}, {3, 1}, {grain, residentGrains}, {grain, r.largeGrains(grain)}} {
			t := r.newTrial(c, ft.Sum, size[0], size[1])
			p := r.alternating()
			t.apart(route{onDevice, onDevice})
			t.apart(route{p, p})
			if size[1] <= residentGrains {
				t.apart(r.mixed())
				t.inPlace(onDevice)
				t.apart(route{stridedOnDevice, stridedOnDevice})
				t.inPlace(stridedOnDevice)
				t.inPlace(p)
			} else if c.reduces() {
				t.inPlace(onDevice)
			}
		}
		if c.reduces() {
			for _, op := range []ft.Op{compose, add, ft.Min} {
				r.newTrial(c, op, 3, 1).apart(route{onDevice, onDevice})
			}
			r.newTrial(c, compose, grain, residentGrains).inPlace(onDevice)
		}
	}
	t := r.newTrial(allreduce, ft.Sum, grain, (accel.Depth+1)*r.largeGrains(grain))
	t.apart(route{onDevice, onDevice})
	r.newTrial(allreduce, ft.Sum, grain, r.largeGrains(grain)).inPlace(stridedOnDevice)
}

// overlapping has several collectives under way at once, which compete for scratch memory.
func (r *rank) overlapping() {
	var trials []*trial
	var results []*memory[float64]
	for _, c := range collectives {
		t := r.newTrial(c, ft.Sum, 257, r.largeGrains(257)/4)
		in := lay(r, onDevice, t.blank, 1)
		t.send, t.recv = lay(r, onDevice, t.sent, 1).buffer(), in.buffer()
		trials, results = append(trials, t), append(results, in)
	}
	var requests []ft.Request
	for _, t := range trials {
		requests = append(requests, t.begin(t.arguments))
	}
	for i, t := range slices.Backward(trials) {
		r.check(t.what, r.wait(requests[i]))
		results[i].finish(t.what+" among others", t.answer)
	}
}

func TestCollectivesGiveTheHostsAnswer(t *testing.T) {
	for _, spec := range []ranktest.Spec{
		{Ranks: 1}, {Ranks: 3, Transport: "tcp"}, {Ranks: 4, Transport: "shm"},
	} {
		t.Run(fmt.Sprint(spec.Ranks, spec.Transport), func(t *testing.T) {
			run(t, spec, func(r *rank) {
				r.everyCollective()
				r.overlapping()
			})
		})
	}
}

func TestNoDeviceMemoryIsOnlyAFallback(t *testing.T) {
	run(t, ranktest.Spec{Ranks: 3}, func(r *rank) {
		r.Want(errorOf(device.Alloc[byte](r.device, 1<<50)), device.ErrNoMemory)
		// First all ranks lack it, since one that has found scratch memory keeps it.
		for _, short := range []bool{true, r.me == 1} {
			for _, c := range collectives {
				if !c.reduces() {
					continue
				}
				t := r.newTrial(c, ft.Sum, 257, r.largeGrains(257))
				out, in := lay(r, onDevice, t.sent, 1), lay(r, onDevice, t.blank, 1)
				if short {
					r.gate.inject(fakedevice.Alloc, accel.ErrNoMemory)
				}
				t.perform(t.what, out.buffer(), in.buffer())
				r.gate.inject(fakedevice.Alloc, nil)
				in.finish(t.what, t.answer)
				out.finish(t.what+": what was sent", t.sent)
			}
		}
		if _, reduces := r.gate.driver.(accel.Reducer); reduces && r.gate.count().refusals == 0 {
			r.Fatal("no collective asked for device memory")
		}
	})
}
