package device_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// hasty runs an operation that the device may hold up, and stops it at a random instant in a random way.
func (r *rank) hasty(random *rand.Rand, o *operation, kernels *memory[byte]) {
	r.Helper()
	resume := func() {}
	switch random.IntN(4) {
	case 0:
		resume = r.block(allocationOf(kernels.array), filled)
	case 1:
		r.gate.hold()
		resume = func() {
			if err := r.gate.release(); err != nil {
				r.Error(err)
			}
		}
	}
	// Now and then it lasts for longer than an operation waits before it gives up by itself.
	stall := time.Duration(random.ExpFloat64() * float64(time.Millisecond))
	if random.IntN(8) == 0 {
		stall += grace / 3
	}
	resumed := make(chan error, 1)
	time.AfterFunc(stall, func() { resume(); resumed <- nil })

	by := []trigger{byCancel, byContext}[random.IntN(2)]
	o.start(r, by.blocking)
	stop := time.AfterFunc(time.Duration(random.ExpFloat64()*float64(2*time.Millisecond)), o.cancel)
	if o.err = r.await(o.name, o.result); o.err != nil {
		r.expect(o.name, o.err, by.class)
	}
	stop.Stop()
	r.Must(r.await("the device", resumed))
}

// Rank 0 sends numbered messages, and rank 1 must get exactly those whose sends succeeded.
func TestARacingCancelHasOneOutcomeAtBothEnds(t *testing.T) {
	const attempts, room = 100, pushed
	sizeOf := func(i int) int { return []int{8, small, 40 * kib, room}[i%4] }
	onEachTransport(t, ranktest.Spec{Ranks: 2}, func(r *rank) {
		random, kernels := rand.New(rand.NewPCG(ranktest.Seed, uint64(10+r.me))), r.flat(onDevice, blank, 8)
		buffers := []*memory[byte]{r.flat(onDevice, blank, room), r.flat(onDevice, blank, room), r.flat(onHost, blank, room)}
		var through []int
		for i := 1; len(through) == 0 || through[len(through)-1] < attempts; i++ {
			m := *buffers[random.IntN(len(buffers))]
			o := &operation{name: fmt.Sprint("attempt ", i), role: sending, c: r.World, m: &m}
			if r.me == 0 {
				m.write(append([]byte{byte(min(i, attempts))}, message(min(i, attempts), room-1)...))
				m.n = sizeOf(min(i, attempts))
			}
			if r.hasty(random, o, kernels); o.err != nil {
				continue
			}
			got := m.read()[margin:]
			number := int(got[0])
			sameBits(r, o.name, got[1:sizeOf(number)], message(number, sizeOf(number)-1))
			through = append(through, number)
		}
		r.Note(fmt.Sprint("through-", r.me), fmt.Sprint(through))
		if sent := r.AwaitNote("through-0"); sent != fmt.Sprint(through) {
			r.Fatalf("sent %s, and received %v", sent, through)
		}
	})
}
