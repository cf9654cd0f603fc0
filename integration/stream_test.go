package integration

import (
	"slices"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/ft"
)

// streams has rank 0 send large messages to ranks 1 and 2. Once rank 1 has a part of its second one,
// it kills the victim: itself or rank 0.
func streams(t *testing.T, victim, size int) {
	recovers := func(p *player) { p.works(p.shrink(p.w), slices.Delete(ramp(0, 3), victim, victim+1)...) }
	play(t, cast(3, victim), func(p *player) {
		message := make([]int, size/8)
		for round, whole := 0, true; whole; round++ {
			// A plain loop can be preempted. A long run of copies can hold up the collector, and with it the lease.
			for i := range message {
				message[i] = round + i
			}
			b := ft.Slice(message)
			first, second := p.w.Isend(b, 1, 0), p.w.Isend(b, 2, 0)
			whole = p.mayFail(p.wait(first))
			p.Must(p.wait(second))
		}
		p.Must(p.w.Send(p.Ctx, ft.Buffer{}, 2, 0))
		recovers(p)
	}, func(p *player) {
		got, armed := make([]int, size/8), p.me == 1
		for round := 0; ; round++ {
			r := p.w.Irecv(ft.Slice(got), 0, 0)
			for armed && round == 1 {
				if armed = int(p.Metric("muster_message_bytes_total", "direction", "received")) <= size; !armed {
					p.Signal(victim, syscall.SIGKILL)
				}
			}
			status, err := r.Wait(p.Ctx)
			if err != nil && victim == 0 {
				p.fails(err, ft.ErrProcFailed, 0)
				break
			}
			if p.Must(err); status.Bytes == 0 {
				break
			}
			for i, v := range got {
				if v != round+i {
					p.Fatalf("message %d is not whole", round)
				}
			}
		}
		recovers(p)
	})
}

func killsInMidMessage(t *testing.T, size int) {
	for victim, name := range []string{"sender", "receiver"} {
		t.Run(name, func(t *testing.T) { streams(t, victim, size) })
	}
}

func TestG4_P8_ADeathInMidMessageSparesTheOtherStream(t *testing.T) { killsInMidMessage(t, 16e6) }
