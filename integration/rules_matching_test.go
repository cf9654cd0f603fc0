package integration

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
)

func TestM1_M4_M13_MessagesMatchOnCommunicatorSourceAndTag(t *testing.T) {
	tags := []int{0, 32767, math.MaxInt32}
	play(t, cast(3), func(p *player) {
		comms := []*ft.Comm{p.w, p.dup()}
		wild := comms[1].Irecv(ft.Value(new(int)), ft.AnySource, ft.AnyTag)
		p.works(comms[1], 0, 1, 2)
		p.active(wild)
		wild.Cancel()
		p.Want(p.wait(wild), ft.ErrCanceled)
		p.meet("no collective matched")

		for i, c := range comms {
			for j, tag := range tags {
				if p.me != 0 {
					p.put(c, 100*i+10*p.me+j, 0, tag)
				}
			}
		}
		if p.me != 0 {
			return
		}
		for i, c := range slices.Backward(comms) {
			p.equal("the status", p.get(c, 100*i+22, 2, tags[2]), ft.Status{Source: 2, Tag: tags[2], Count: 1, Bytes: 8})
			p.equal("the source", p.get(c, 100*i+12, ft.AnySource, tags[2]).Source, 1)
			p.get(c, 100*i+11, 1, tags[1])
			p.equal("the tag", p.get(c, 100*i+20, 2, ft.AnyTag).Tag, 0)
		}
	})
}

func TestM2_M3_MessagesAndReceivesMatchInOrder(t *testing.T) {
	const messages = 60
	sizes := []int{bulkInts / 4, 1, 600, 0, 5000}
	play(t, cast(2), func(p *player) {
		for _, early := range []bool{true, false} {
			if !early {
				p.awaitQueue("unexpected", messages)
			}
			var got [messages][]int
			var requests [messages]ft.Request
			for i := range requests {
				got[i] = make([]int, sizes[0])
				requests[i] = p.w.Irecv(ft.Slice(got[i]), []int{1, ft.AnySource}[i%2], []int{0, ft.AnyTag}[i/2%2])
			}
			p.say("posted")
			for i, r := range slices.Backward(requests[:]) {
				status, err := r.Wait(p.Ctx)
				p.Must(err)
				p.sameInts(fmt.Sprint("message ", i), got[i][:status.Count], ramp(i, sizes[i%len(sizes)]))
			}
		}
	}, func(p *player) {
		p.hear("posted")
		var requests []ft.Request
		for n := range 2 * messages {
			switch b := ft.Slice(ramp(n%messages, sizes[n%len(sizes)])); n % 3 {
			case 0:
				requests = append(requests, p.w.Isend(b, 0, 0))
			case 1:
				requests = append(requests, p.w.Issend(b, 0, 0))
			default:
				p.Must(p.w.Bsend(b, 0, 0))
			}
		}
		p.Must(ft.WaitAll(p.Ctx, requests...))
	})
}

func TestM5_TruncationFailsTheReceiverAlone(t *testing.T) {
	type fit struct{ sent, room int }
	fits := []fit{{4, 3}, {4, 0}, {bulkInts, bulkInts - 1}, {bulkInts, 1}, {bulkInts, 0}, {0, 0}, {0, 2}, {3, 4}, {bulkInts - 1, bulkInts}}
	play(t, cast(2), func(p *player) {
		for i, f := range fits {
			got, n := guarded(f.room+2), min(f.sent, f.room)
			status, err := p.w.Recv(p.Ctx, ft.Slice(got[:f.room]), 1, ft.AnyTag)
			if f.sent > f.room {
				p.Want(err, ft.ErrTruncated)
			} else {
				p.Must(err)
			}
			p.equal("the status", status, ft.Status{Source: 1, Tag: i, Count: n, Bytes: 8 * n})
			p.sameInts("the buffer", got, append(ramp(i, n), guarded(len(got)-n)...))
		}
		p.Want(p.tryGet(p.w, 1, 0), ft.ErrInvalid)
	}, func(p *player) {
		for i, f := range fits {
			p.Must(p.w.Ssend(p.Ctx, ft.Slice(ramp(i, f.sent)), 0, i))
		}
		p.Must(p.w.Ssend(p.Ctx, ft.Slice([]byte("half")), 0, 0))
	})
}

func TestM6_M13_ASynchronousSendWaitsForItsMatchAndTestIsEnough(t *testing.T) {
	play(t, cast(2), func(p *player) {
		for _, n := range []int{0, eagerInts, bulkInts} {
			r := p.w.Issend(ft.Slice(ramp(0, n)), 1, 0)
			p.get(p.w, n, 1, 0)
			p.active(r)
			p.put(p.w, n, 1, 1)
			p.Must(errorOf(p.testUntilOver(r)))
		}
	}, func(p *player) {
		for _, n := range []int{0, eagerInts, bulkInts} {
			p.Must(errorOf(p.w.Probe(p.Ctx, 0, 0)))
			p.put(p.w, n, 0, 0)
			p.get(p.w, n, 0, 1)
			got := make([]int, n)
			p.Must(errorOf(p.testUntilOver(p.w.Irecv(ft.Slice(got), 0, 0))))
			p.sameInts("the message", got, ramp(0, n))
		}
	})
}

func TestM7_BsendIsLocalAndBounded(t *testing.T) {
	const chunk, fitting = 2 << 20, 3 // of 16 MiB each
	play(t, cast(2), func(p *player) {
		data := make([]int, chunk)
		for i := range fitting {
			data[0], data[chunk-1] = i, i
			p.Must(p.w.Bsend(ft.Slice(data), 1, 0))
		}
		data[0] = guard
		p.Want(p.w.Bsend(ft.Slice(data), 1, 0), ft.ErrNoBuffer)
		p.say("full")
		p.Eventually("the budget to return", func() bool { return p.Metric("muster_buffered_bytes") == 0 })
		p.Must(p.w.Bsend(ft.Strided(ramp(0, 6), 2, 1, 4), 1, 0))
	}, func(p *player) {
		p.hear("full")
		got := make([]int, chunk)
		for i := range fitting {
			p.Must(errorOf(p.w.Recv(p.Ctx, ft.Slice(got), 0, 0)))
			p.sameInts("the message's ends", []int{got[0], got[chunk-1]}, []int{i, i})
		}
		status, err := p.w.Probe(p.Ctx, 0, 0)
		p.Must(err)
		p.Must(errorOf(p.w.Recv(p.Ctx, ft.Slice(got), 0, 0)))
		p.sameInts("the message after the refused one", got[:status.Count], []int{0, 4})
	})
}

func TestM9_M10_M12_NullRanksOneselfAndNullRequests(t *testing.T) {
	play(t, cast(2), func(p *player) {
		null, got := ft.Status{Source: ft.ProcNull, Tag: ft.AnyTag}, guarded(2)
		isNull := func(status ft.Status, err error) {
			p.Must(err)
			p.equal("the status", status, null)
		}
		b := ft.Slice(got)
		isNull(p.w.Recv(p.Ctx, b, ft.ProcNull, 3))
		isNull(p.w.Irecv(b, ft.ProcNull, 3).Wait(p.Ctx))
		isNull(p.w.Probe(p.Ctx, ft.ProcNull, 3))
		isNull(p.probeUntilOver(p.w, ft.ProcNull, 3))
		isNull(p.w.Sendrecv(p.Ctx, b, ft.ProcNull, 3, b, ft.ProcNull, 3))
		m, err := p.w.Mprobe(p.Ctx, ft.ProcNull, 3)
		isNull(m.Status(), err)
		isNull(m.Recv(p.Ctx, b))
		p.Must(errors.Join(p.w.Ssend(p.Ctx, b, ft.ProcNull, 0), p.w.Bsend(b, ft.ProcNull, 0), p.wait(p.w.Isend(b, ft.ProcNull, 0))))
		p.sameInts("the buffer", got, guarded(2))

		for _, n := range []int{eagerInts, bulkInts} {
			got = make([]int, n)
			p.Must(errorOf(p.w.Sendrecv(p.Ctx, ft.Slice(ramp(1, n)), p.me, 0, ft.Slice(got), p.me, 0)))
			p.sameInts("the message to oneself", got, ramp(1, n))
		}
		p.Want(p.w.Ssend(p.briefly(), b, p.me, 0), context.DeadlineExceeded)

		p.spent(ft.Request{})
		p.Must(ft.WaitAll(p.Ctx, ft.Request{}))
		i, _, err := ft.WaitAny(p.Ctx, ft.Request{}, ft.Request{})
		p.Must(err)
		p.equal("the index", i, -1)
	})
}

func TestM11_ProbeLeavesAMessageAndMprobeTakesIt(t *testing.T) {
	play(t, cast(2), func(p *player) {
		for _, n := range []int{eagerInts, bulkInts} {
			want := ft.Status{Source: 1, Tag: n, Count: n, Bytes: 8 * n}
			for range 2 {
				status, err := p.w.Probe(p.Ctx, ft.AnySource, ft.AnyTag)
				p.Must(err)
				p.equal("the status", status, want)
			}
			m, err := p.w.Mprobe(p.Ctx, ft.AnySource, ft.AnyTag)
			p.Must(err)
			p.equal("the status", m.Status(), want)
			p.get(p.w, -n, 1, n)

			p.Want(errorOf(m.Recv(p.Ctx, ft.Slice([]string{""}))), ft.ErrInvalid)
			got := make([]int, n)
			p.Must(errorOf(m.Recv(p.ended(), ft.Slice(got))))
			p.sameInts("the claimed message", got, ramp(0, n))
			p.Want(errorOf(m.Recv(p.Ctx, ft.Slice(got))), ft.ErrInvalid)
		}
	}, func(p *player) {
		for _, n := range []int{eagerInts, bulkInts} {
			r := p.w.Isend(ft.Slice(ramp(0, n)), 0, n)
			p.put(p.w, -n, 0, n)
			p.Must(p.wait(r))
		}
	})
}
