package device_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// A mode is one of the calls by which rank 0 sends, or rank 1 receives, with tag 0.
type mode struct {
	name string
	call func(r *rank, b ft.Buffer) error
}

var sendModes = []mode{
	{"Send", func(r *rank, b ft.Buffer) error { return r.World.Send(r.Ctx, b, 1, 0) }},
	{"Ssend", func(r *rank, b ft.Buffer) error { return r.World.Ssend(r.Ctx, b, 1, 0) }},
	{"Bsend", func(r *rank, b ft.Buffer) error { return r.World.Bsend(b, 1, 0) }},
	{"Isend", func(r *rank, b ft.Buffer) error { return r.wait(r.World.Isend(b, 1, 0)) }},
	{"Issend", func(r *rank, b ft.Buffer) error { return r.wait(r.World.Issend(b, 1, 0)) }},
	{"SsendInit", func(r *rank, b ft.Buffer) error { return r.wait(r.World.SsendInit(b, 1, 0).Start()) }},
}

var receiveModes = []mode{
	{"Recv", func(r *rank, b ft.Buffer) error { return errorOf(r.World.Recv(r.Ctx, b, 0, 0)) }},
	{"wildcards", func(r *rank, b ft.Buffer) error { return errorOf(r.World.Recv(r.Ctx, b, ft.AnySource, ft.AnyTag)) }},
	{"Test", func(r *rank, b ft.Buffer) (err error) {
		request := r.World.Irecv(b, 0, 0)
		r.Eventually("the receive", func() (done bool) { _, done, err = request.Test(); return done })
		return err
	}},
	{"Probe", func(r *rank, b ft.Buffer) error {
		r.Must(errorOf(r.World.Probe(r.Ctx, 0, 0)))
		return errorOf(r.World.Recv(r.Ctx, b, 0, 0))
	}},
	{"Mprobe", func(r *rank, b ft.Buffer) error {
		m, err := r.World.Mprobe(r.Ctx, ft.AnySource, 0)
		r.Must(err)
		return errorOf(m.Recv(r.Ctx, b))
	}},
}

func (r *rank) everyMode(via route, size int) {
	m := r.flat([]placement{via.from, via.to}[r.me], blank, size)
	shift := r.random.IntN(len(receiveModes))
	for i, send := range sendModes {
		receive := receiveModes[(i+shift)%len(receiveModes)]
		what := fmt.Sprintf("%d bytes from %v by %s and %s", size, via.from, send.name, receive.name)
		if r.me == 0 {
			m.write(message(1+i, size))
			r.check(what, send.call(r, m.buffer()))
		} else {
			r.check(what, receive.call(r, m.buffer()))
			m.verify(what, message(1+i, size))
		}
	}
	m.free()
}

// exchange swaps messages by Sendrecv, and then twice by the same persistent requests.
func (r *rank) exchange(via route, size int) {
	peer, out, in := 1-r.me, r.flat(via.from, 1+r.me, size), r.flat(via.to, blank, size)
	r.Must(errorOf(r.World.Sendrecv(r.Ctx, out.buffer(), peer, 0, in.buffer(), peer, 0)))
	in.verify("Sendrecv", message(1+peer, size))
	send, receive := r.World.SendInit(out.buffer(), peer, 0), r.World.RecvInit(in.buffer(), peer, 0)
	for _, salt := range []int{3, 5} {
		out.write(message(salt+r.me, size))
		r.Must(ft.WaitAll(r.Ctx, ft.StartAll(nil, receive, send)...))
		in.verify("a persistent request", message(salt+peer, size))
	}
	r.Must(errorOf(r.World.Sendrecv(r.Ctx, out.buffer(), ft.ProcNull, 0, in.buffer(), ft.ProcNull, 0)))
	out.finish("a buffer that was only sent", message(5+r.me, size))
	in.finish("a receive from ProcNull", message(5+peer, size))
}

// activeMessages has each rank send to the other's handler and to its own.
func (r *rank) activeMessages(sizes []int) {
	c, arrived := r.dup(), make(chan []byte, 2)
	r.Must(c.Handle(0, func(_ int, header, data []byte) { arrived <- slices.Concat(header, data) }))
	for _, size := range sizes {
		for _, p := range []placement{onDevice, stridedOnDevice} {
			out := lay(r, p, message(1, size/4*4), size/4)
			for dst := range 2 {
				r.Must(c.SendActive(r.Ctx, dst, 0, []byte("header"), out.buffer()))
			}
			out.free()
			for range 2 {
				r.Eventually("the handler", func() bool { return len(arrived) > 0 })
				sameBits(r, "an active message", <-arrived, append([]byte("header"), message(1, out.n)...))
			}
			r.barrier()
		}
	}
}

// synchronous shows that an Issend does not end once its data is off the device.
func (r *rank) synchronous() {
	m := r.flat(onDevice, 1-r.me, small)
	if r.me == 0 {
		send := r.World.Issend(m.buffer(), 1, 0)
		r.barrier()
		m.verify("a buffer that is being sent", message(1, small))
		if _, done, _ := send.Test(); done {
			r.Fatal("an Issend ended without a receive")
		}
		r.barrier()
		r.Must(r.wait(send))
	} else {
		r.barrier()
		r.barrier()
		r.Must(errorOf(r.World.Recv(r.Ctx, m.buffer(), 0, 0)))
	}
	m.finish("Issend", message(1, small))
}

func TestEveryModeOfSendAndReceive(t *testing.T) {
	onEachTransport(t, ranktest.Spec{Ranks: 2}, func(r *rank) {
		sizes := []int{0, 8, small, pushed, large}
		for _, size := range sizes {
			for _, via := range flatRoutes {
				r.everyMode(via, size)
				r.exchange(via, size)
			}
		}
		r.activeMessages(sizes)
		r.synchronous()
	})
}
