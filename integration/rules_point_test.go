package integration

import (
	"syscall"
	"testing"

	"github.com/muster-ft/muster/ft"
)

func TestP1_P2_P3_P4_P13_OperationsWithADeadRank(t *testing.T) {
	play(t, cast(2, 1), func(p *player) {
		small, bulk := ft.Slice(ramp(0, eagerInts)), ft.Slice(ramp(0, bulkInts))
		p.Must(p.w.Send(p.Ctx, small, 1, 0)) // succeeds, and is never received
		early := []ft.Request{p.w.Irecv(ft.Value(new(int)), 1, 0), p.w.Issend(small, 1, 0), p.w.Isend(bulk, 1, 0)}
		for _, r := range early {
			p.active(r)
		}
		p.say("posted")
		for _, r := range early {
			p.fails(p.wait(r), ft.ErrProcFailed, 1)
		}
		for acknowledged := range 2 {
			p.w.AckFailed(acknowledged)
			p.fails(p.tryGet(p.w, 1, ft.AnyTag), ft.ErrProcFailed, 1)
			p.fails(p.w.Send(p.Ctx, small, 1, 0), ft.ErrProcFailed, 1)
			p.fails(p.w.Ssend(p.Ctx, small, 1, 0), ft.ErrProcFailed, 1)
			p.fails(p.w.Bsend(small, 1, 0), ft.ErrProcFailed, 1)
			p.fails(p.w.SendActive(p.Ctx, 1, 0, nil, small), ft.ErrProcFailed, 1)
			p.fails(ft.SendValue(p.Ctx, p.w, "x", 1, 0), ft.ErrProcFailed, 1)

			p.put(p.w, 1, ft.ProcNull, 0)
			p.get(p.w, 0, ft.ProcNull, 0)
			p.put(p.w, 2, 0, 0)
			p.get(p.w, 2, 0, 0)
		}
	}, diesOn("posted"))
}

func TestP4_P5_P7_WholeMessagesOutliveTheirSenderUntilTheFirstError(t *testing.T) {
	play(t, cast(2, 1), func(p *player) {
		other := p.dup()
		if p.me == 1 {
			for i := range 4 {
				p.put(p.w, i, 0, 0)
			}
			p.put(other, 9, 0, 0)
		} else {
			p.awaitQueue("unexpected", 5)
		}
		p.lose(1)

		p.get(p.w, 0, 1, 0)
		p.get(p.w, 1, ft.AnySource, 0)
		var v int
		p.Must(p.wait(p.w.Irecv(ft.Value(&v), 1, 0)))
		p.equal("the third message", v, 2)
		p.Must(errorOf(p.w.Probe(p.Ctx, 1, 0)))

		p.fails(p.tryGet(p.w, 1, 7), ft.ErrProcFailed, 1)
		p.fails(p.tryGet(p.w, 1, 0), ft.ErrProcFailed, 1)
		p.get(other, 9, 1, 0)
	})
}

func TestP7_NoMessageIsDeliveredAfterALostOne(t *testing.T) {
	play(t, cast(2, 1), func(p *player) {
		p.awaitQueue("unexpected", 3)
		p.say("arrived")
		p.AwaitFailed(1)
		p.get(p.w, 1, 1, 1)
		p.fails(p.tryGet(p.w, 1, 3), ft.ErrProcFailed, 1)
	}, func(p *player) {
		p.put(p.w, 1, 0, 1)
		p.w.Isend(ft.Slice(ramp(0, bulkInts)), 0, 2)
		p.put(p.w, 3, 0, 3)
		diesOn("arrived")(p)
	})
}

// offersGaps begins a send that needs its sender to the end, since no peer can read a layout by itself, and a
// synchronous message is not pushed.
func offersGaps(c *ft.Comm) ft.Request {
	return c.Issend(ft.Strided(ramp(0, 2*bulkInts), bulkInts, 1, 2), 0, 0)
}

func TestP8_P12_AMatchedMessageFailsWithItsSender(t *testing.T) {
	play(t, cast(3, 1), func(p *player) {
		claimed, err := p.w.Mprobe(p.Ctx, 1, 0)
		p.Must(err)
		p.Must(errorOf(p.w.Probe(p.Ctx, 1, 0)))
		p.freeze(1)
		r := p.w.Irecv(ft.Slice(make([]int, bulkInts)), ft.AnySource, 0)
		p.active(r)
		p.Signal(1, syscall.SIGKILL)
		p.fails(p.wait(r), ft.ErrProcFailed, 1)
		p.spent(r)
		p.fails(errorOf(claimed.Recv(p.Ctx, ft.Slice(make([]int, bulkInts)))), ft.ErrProcFailed, 1)
	}, func(p *player) {
		p.Fatal(ft.WaitAll(p.Ctx, offersGaps(p.w), offersGaps(p.w)))
	}, bystander)
}

func TestP9_SendrecvReceivesThoughItsDestinationIsDead(t *testing.T) {
	play(t, cast(3, 2), func(p *player) {
		p.AwaitFailed(2)
		got := make([]int, bulkInts)
		status, err := p.w.Sendrecv(p.Ctx, ft.Value(&p.me), 2, 0, ft.Slice(got), 1, 0)
		p.fails(err, ft.ErrProcFailed, 2)
		p.equal("the count", status.Count, bulkInts)
		p.sameInts("the message", got, ramp(1, bulkInts))
	}, func(p *player) {
		p.Must(p.w.Ssend(p.Ctx, ft.Slice(ramp(1, bulkInts)), 0, 0))
	}, diesAtOnce)
}

func TestP10_P11_ProbesEndWhenARankDies(t *testing.T) {
	play(t, cast(3, 1), func(p *player) {
		named := p.aside(func() error { return errorOf(p.w.Probe(p.Ctx, 1, 0)) })
		wild := p.aside(func() error { return errorOf(p.w.Mprobe(p.Ctx, ft.AnySource, 0)) })
		_, found, err := p.w.Iprobe(1, 0)
		p.Must(err)
		p.equal("found", found, false)
		p.say("polling")
		for _, src := range []int{1, ft.AnySource} {
			p.fails(errorOf(p.probeUntilOver(p.w, src, 0)), ft.ErrProcFailed, 1)
			p.fails(errorOf(p.w.Probe(p.Ctx, src, 0)), ft.ErrProcFailed, 1)
			p.fails(errorOf(p.w.Mprobe(p.Ctx, src, 0)), ft.ErrProcFailed, 1)
		}
		p.fails(named(), ft.ErrProcFailed, 1)
		p.fails(wild(), ft.ErrProcFailed, 1)

		p.w.AckFailed(1)
		p.say("acknowledged")
		status, err := p.probeUntilOver(p.w, ft.AnySource, 0)
		p.Must(err)
		p.equal("the source", status.Source, 2)
	}, diesOn("polling"), sendsOn("acknowledged", 0))
}

// sendsOn has a rank send its number to rank 0, once for each tag, when it hears a note.
func sendsOn(note string, tags ...int) role {
	return func(p *player) {
		p.hear(note)
		for _, tag := range tags {
			p.put(p.w, p.me, 0, tag)
		}
	}
}
