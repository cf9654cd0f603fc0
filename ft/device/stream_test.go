package device_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

const filled = 0x17

// A use is an operation of rank 0 on a part of an array that a kernel is filling, and rank 1's side of it.
type use struct {
	name         string
	size         int
	own, peer    func(c *ft.Comm, b ft.Buffer) ft.Request
	peerAt       placement
	ours, theirs func(peers []byte) []byte // what each buffer must hold afterwards
}

func uses() (all []use) {
	fill := func(peers []byte) []byte { return bytes.Repeat([]byte{filled}, len(peers)) }
	same := func(peers []byte) []byte { return peers }
	added := func(peers []byte) []byte {
		peers = bytes.Clone(peers)
		for i := range peers {
			peers[i] += filled
		}
		return peers
	}
	send := func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Isend(b, 1-c.Rank(), 0) }
	receive := func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Irecv(b, 1-c.Rank(), 0) }
	reduce := func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Iallreduce(b, b, ft.Sum) }
	bcast := func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Ibcast(b, 1) }
	for _, size := range []int{8, small, pushed, large} {
		for _, p := range []placement{onHost, onDevice} {
			name := fmt.Sprintf(" of %d bytes with the peer's on the %v", size, p)
			all = append(all,
				use{"a send" + name, size, send, receive, p, fill, fill},
				use{"a receive" + name, size, receive, send, p, same, same},
				use{"an Allreduce" + name, size, reduce, reduce, p, added, added},
				use{"a Bcast" + name, size, bcast, bcast, p, same, same})
		}
	}
	return all
}

// behindAKernel is rank 0's side.
func (r *rank) behindAKernel(c *ft.Comm, all []use) {
	total := 0
	for _, u := range all {
		total += u.size
	}
	array, err := device.Alloc[byte](r.device, total)
	r.Must(err)
	early := r.flat(onDevice, blank, large)
	earlyReceive := c.Irecv(early.buffer(), 1, 1)

	release := r.block(allocationOf(array), filled)
	var parts []device.Array[byte]
	var requests []ft.Request
	for rest, i := array, 0; i < len(all); i++ {
		parts, rest = append(parts, rest.Slice(0, all[i].size)), rest.Slice(all[i].size, rest.Len())
		requests = append(requests, all[i].own(c, parts[i].Buffer()))
	}
	r.hostTraffic(c)
	r.check("a receive that began before the kernel", r.wait(earlyReceive))
	time.Sleep(grace)
	for i, request := range requests {
		if _, done, err := request.Test(); done {
			r.Fatalf("%s ended before the kernel, with %v", all[i].name, err)
		}
	}

	release()
	for i, u := range all {
		r.check(u.name, r.wait(requests[i]))
		got := make([]byte, u.size)
		r.Must(parts[i].Read(r.Ctx, got))
		sameBits(r, u.name, got, u.ours(message(1+i, u.size)))
	}
	early.finish("a receive that began before the kernel", message(1, large))
	r.Must(array.Free())
}

// besideAKernel is rank 1's side.
func (r *rank) besideAKernel(c *ft.Comm, all []use) {
	var buffers []*memory[byte]
	var requests []ft.Request
	for i, u := range all {
		buffers = append(buffers, r.flat(u.peerAt, 1+i, u.size))
		requests = append(requests, u.peer(c, buffers[i].buffer()))
	}
	r.hostTraffic(c)
	r.Must(c.Send(r.Ctx, ft.Slice(message(1, large)), 0, 1))
	for i, u := range all {
		r.check(u.name, r.wait(requests[i]))
		buffers[i].verify(u.name, u.theirs(message(1+i, u.size)))
	}
}

// hostTraffic swaps messages on a communicator, and has a collective on World.
func (r *rank) hostTraffic(c *ft.Comm) {
	r.Helper()
	for _, size := range []int{8, large} {
		got := make([]byte, size)
		r.Must(errorOf(c.Sendrecv(r.Ctx, ft.Slice(message(1+r.me, size)), 1-r.me, 2, ft.Slice(got), 1-r.me, 2)))
		sameBits(r, "other traffic", got, message(2-r.me, size))
	}
	r.barrier()
}

// blockingBehindAKernel has the calls that copy before they return wait for a kernel.
func (r *rank) blockingBehindAKernel() {
	c, arrived := r.dup(), make(chan []byte, 1)
	r.Must(c.Handle(0, func(_ int, _, data []byte) { arrived <- bytes.Clone(data) }))
	want := bytes.Repeat([]byte{filled}, small)
	if r.me == 1 {
		r.hostTraffic(c)
		got := make([]byte, small)
		r.Must(errorOf(c.Recv(r.Ctx, ft.Slice(got), 0, 0)))
		sameBits(r, "Bsend", got, want)
		r.Eventually("the handler", func() bool { return len(arrived) > 0 })
		sameBits(r, "SendActive", <-arrived, want)
		return
	}
	m, got := r.flat(onDevice, blank, small), make([]byte, small)
	release, marks := r.block(allocationOf(m.array), filled), r.gate.count().marks
	results := []<-chan error{
		aside(func() error { return c.Bsend(m.buffer(), 1, 0) }),
		aside(func() error { return c.SendActive(r.Ctx, 1, 0, nil, m.buffer()) }),
		aside(func() error { return m.array.Slice(0, small).Read(r.Ctx, got) }),
	}
	r.Eventually("the calls to begin", func() bool { return r.gate.count().marks >= marks+len(results) })
	r.hostTraffic(c)
	release()
	for _, result := range results {
		r.Must(r.await("a call behind the kernel", result))
	}
	sameBits(r, "Read", got, want)
}

func TestOperationsWaitForTheCallersStreamAndNothingElseDoes(t *testing.T) {
	onEachTransport(t, ranktest.Spec{Ranks: 2}, func(r *rank) {
		if c := r.dup(); r.me == 0 {
			r.behindAKernel(c, uses())
		} else {
			r.besideAKernel(c, uses())
		}
		r.blockingBehindAKernel()
	})
}
