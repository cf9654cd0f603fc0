package integration

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// Blocking sends of so many ints are larger than a frame, and small enough to stream through shared memory.
var streamedInts = []int{32<<7 + 1, 33 << 7, 48 << 7, 64<<7 + 1, 68 << 7}

// playStreamed runs a job in shared memory. By default a message streams only while the cores are free,
// so a second job has every one sent in that way.
func playStreamed(t *testing.T, spec ranktest.Spec, roles ...role) {
	if !ranktest.InRank() {
		t.Parallel()
	}
	for name, protocols := range map[string]string{"default": "", "forced": "eager:68K,copy"} {
		t.Run(name, func(t *testing.T) {
			spec.Transport, spec.Env = "shm", []string{"MUSTER_PROTOCOLS=" + protocols}
			ranktest.Run(t, spec, func(r *ranktest.Rank) {
				p := newPlayer(r)
				p.linkAll()
				roles[p.me](p)
			})
		})
	}
}

func TestStreamedMessagesArriveWheneverTheirReceivesArePosted(t *testing.T) {
	type reception struct {
		late, strided bool
		source, short int
	}
	each := func(do func(reception, int)) {
		for _, how := range []reception{
			{}, {strided: true}, {source: ft.AnySource}, {short: 1}, {short: 4000},
			{late: true}, {late: true, strided: true}, {late: true, short: 1},
		} {
			for _, n := range streamedInts {
				do(how, n)
			}
		}
	}
	playStreamed(t, cast(2), func(p *player) {
		each(func(_ reception, n int) {
			p.get(p.w, n, 1, 0)
			p.Must(p.w.Send(p.Ctx, ft.Slice(ramp(n, n)), 1, 1))
		})
	}, func(p *player) {
		each(func(how reception, n int) {
			room, stride := n-how.short, 1
			got, want := guarded(2*n), guarded(2*n)
			b := ft.Slice(got[:room])
			if how.strided {
				b, stride = ft.Strided(got, room, 1, 2), 2
			}
			for i := range room {
				want[i*stride] = n + i
			}
			if how.late {
				p.put(p.w, n, 0, 0)
				p.Must(errorOf(p.w.Probe(p.Ctx, 0, 1)))
			}
			r := p.w.Irecv(b, how.source, 1)
			if !how.late {
				p.put(p.w, n, 0, 0)
			}
			status, err := r.Wait(p.Ctx)
			if how.short > 0 {
				p.Want(err, ft.ErrTruncated)
			} else {
				p.Must(err)
				p.equal("the count", status.Count, n)
			}
			p.sameInts(fmt.Sprintf("%d ints received as %+v", n, how), got, want)
		})
	})
}

// The receiver is frozen, so the sender dies with the ring full and a message partly in it.
func TestASenderDiesAmongStreamedMessages(t *testing.T) {
	const messages, n = 64, 68 << 7
	spec := cast(3, 0)
	spec.LeaseTTL = time.Minute
	playStreamed(t, spec, func(p *player) {
		p.hear("posted")
		p.freeze(1)
		p.dieIn(100 * time.Millisecond)
		for i := range messages {
			p.Must(p.w.Send(p.Ctx, ft.Slice(ramp(i, n)), 1, 1))
			p.say(fmt.Sprint("sent-", i))
		}
		p.Fatal("every message went to a frozen rank")
	}, func(p *player) {
		got, requests := guarded(messages*n), make([]ft.Request, messages)
		for i := range requests {
			requests[i] = p.w.Irecv(ft.Slice(got[i*n:][:n]), 0, 1)
		}
		p.say("posted")
		p.hear("thawed")
		cut := false
		for i, r := range requests {
			if err := p.wait(r); cut || err != nil && !p.HasNote(fmt.Sprint("sent-", i)) {
				p.fails(err, ft.ErrProcFailed, 0)
				cut = true
			} else {
				p.Must(err)
				p.sameInts("a message", got[i*n:][:n], ramp(i, n))
			}
		}
		p.works(p.shrink(p.w), 1, 2)
	}, func(p *player) {
		p.AwaitFailed(0)
		p.Signal(1, syscall.SIGCONT)
		p.say("thawed")
		p.works(p.shrink(p.w), 1, 2)
	})
}
