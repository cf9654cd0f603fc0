package device_test

import (
	"context"
	"math"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func (r *rank) alloc(n int) device.Array[int32] {
	r.Helper()
	a, err := device.Alloc[int32](r.device, n)
	r.Must(err)
	return a
}

func (r *rank) invalid(what string, err error) {
	r.Helper()
	r.expect(what, err, ft.ErrInvalid)
}

// refusedByAll runs a collective with a bad argument. The rank that finds it first revokes the communicator, so
// each has one of its own.
func (r *rank) refusedByAll(what string, call func(c *ft.Comm) error) {
	r.Helper()
	c, err := r.World.Split(r.Ctx, r.me, 0)
	r.Must(err)
	r.invalid(what, call(c))
}

// refused gives a bad buffer of eight elements to each kind of call.
func (r *rank) refused(what string, b ft.Buffer) {
	r.Helper()
	w, good := r.World, ft.Slice(make([]int32, 8))
	for peer := range r.size {
		r.invalid(what+": Send", w.Send(r.Ctx, b, peer, 0))
		r.invalid(what+": Ssend", w.Ssend(r.Ctx, b, peer, 0))
		r.invalid(what+": Bsend", w.Bsend(b, peer, 0))
		r.invalid(what+": Isend", r.wait(w.Isend(b, peer, 0)))
		r.invalid(what+": SendInit", r.wait(w.SendInit(b, peer, 0).Start()))
		r.invalid(what+": SendActive", w.SendActive(r.Ctx, peer, 0, nil, b))
		r.invalid(what+": Recv", errorOf(w.Recv(r.Ctx, b, peer, 0)))
		r.invalid(what+": Irecv", r.wait(w.Irecv(b, peer, 0)))
		r.invalid(what+": Sendrecv's send", errorOf(w.Sendrecv(r.Ctx, b, peer, 0, good, peer, 0)))
		r.invalid(what+": Sendrecv's receive", errorOf(w.Sendrecv(r.Ctx, good, peer, 0, b, peer, 0)))
	}
	r.barrier()
	if _, found, err := w.Iprobe(ft.AnySource, ft.AnyTag); found || err != nil {
		r.Fatalf("%s: a refused call has sent a message, or Iprobe gives %v", what, err)
	}
	r.barrier()

	r.Must(w.Send(r.Ctx, good, 1-r.me, 1))
	m, err := w.Mprobe(r.Ctx, 1-r.me, 1)
	r.Must(err)
	r.invalid(what+": Message.Recv", errorOf(m.Recv(r.Ctx, b)))
	r.check(what+": the next Message.Recv", errorOf(m.Recv(r.Ctx, good)))

	r.refusedByAll(what+": Bcast", func(c *ft.Comm) error { return c.Bcast(r.Ctx, b, 0) })
	r.refusedByAll(what+": Allreduce", func(c *ft.Comm) error { return c.Allreduce(r.Ctx, b, good, ft.Sum) })
	r.refusedByAll(what+": Iallgather", func(c *ft.Comm) error { return r.wait(c.Iallgather(good, b)) })
	r.refusedByAll(what+": Save", func(c *ft.Comm) error {
		return errorOf(resilient.Run(r.Ctx, c, resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
			return e.Save(ctx, 1, resilient.Piece{Name: "array", Data: b})
		}))
	})
}

// refusedArray is refused for an array of eight elements, or for one in error.
func (r *rank) refusedArray(what string, a device.Array[int32]) {
	r.Helper()
	r.refused(what, a.Buffer())
	r.invalid(what+": Read", a.Read(r.Ctx, make([]int32, 8)))
	r.invalid(what+": Write", a.Write(r.Ctx, make([]int32, 8)))
	r.invalid(what+": Free", a.Free())
}

func (r *rank) badArrays() {
	a, freed := r.alloc(16), r.alloc(8)
	r.Must(freed.Free())
	r.refusedArray("a freed array", freed)
	for _, bounds := range [][2]int{{-1, 7}, {9, 17}, {8, 0}, {math.MinInt, math.MaxInt}} {
		r.refusedArray("a bad Slice", a.Slice(bounds[0], bounds[1]).On(0))
	}
	r.refused("a Strided past the end", a.Strided(4, 2, 5))
	r.refused("a Strided that overlaps", a.Strided(4, 2, 1))
	r.refused("a Strided that overflows", a.Strided(8, 1, math.MaxInt/4+1))
	r.invalid("Free of a part", a.Slice(0, 8).Free())
	r.invalid("Read of another length", a.Read(r.Ctx, make([]int32, 15)))
	r.invalid("Write with no context", a.Write(nil, make([]int32, 16))) //nolint:staticcheck // that is the misuse
	r.Must(a.Free())

	bytes, err := device.Alloc[byte](r.device, 33)
	r.Must(err)
	r.refusedArray("a conversion that leaves a byte over", device.Array[int32](bytes))
	r.refusedArray("a conversion that is not aligned", device.Array[int32](bytes.Slice(1, 33)))
	r.invalid("a conversion to pointers", device.Array[*int](bytes.Slice(0, 8)).Read(r.Ctx, make([]*int, 8)))
	r.Must(device.Array[int32](bytes.Slice(0, 32)).Read(r.Ctx, make([]int32, 8)))
	r.Must(bytes.Free())

	var zero device.Array[int32]
	r.refusedArray("a Slice of the zero Array", zero.Slice(0, 8))
	r.refused("a Strided of the zero Array", zero.Strided(4, 2, 3))
	r.invalid("Read of the zero Array", zero.Read(r.Ctx, make([]int32, 8)))
	r.Must(errorOf(r.World.Sendrecv(r.Ctx, zero.Buffer(), 1-r.me, 0, zero.Buffer(), 1-r.me, 0)))
	r.Must(zero.Free())

	for _, d := range []*device.Device{nil, {}} {
		r.invalid("Alloc on no device", errorOf(device.Alloc[int32](d, 1)))
		r.invalid("Close of no device", d.Close())
	}
	r.invalid("a negative length", errorOf(device.Alloc[int32](r.device, -1)))
	r.invalid("a length that overflows", errorOf(device.Alloc[int32](r.device, math.MaxInt/2)))
	r.invalid("elements with pointers", errorOf(device.Alloc[string](r.device, 1)))
}

func (r *rank) overlaps() {
	a := r.alloc(16)
	low, high := a.Slice(0, 8).Buffer(), a.Slice(7, 15).Buffer()
	r.invalid("Sendrecv", errorOf(r.World.Sendrecv(r.Ctx, low, 1-r.me, 0, high, 1-r.me, 0)))
	r.refusedByAll("Allreduce", func(c *ft.Comm) error { return c.Allreduce(r.Ctx, low, high, ft.Sum) })
	r.refusedByAll("Alltoall", func(c *ft.Comm) error { return c.Alltoall(r.Ctx, low, low) })
	r.refusedByAll("a strided Scan", func(c *ft.Comm) error { return c.Scan(r.Ctx, low, a.Strided(8, 1, 2), ft.Sum) })
	// Buffers that only interleave are sound.
	r.Must(errorOf(r.World.Sendrecv(r.Ctx, a.Strided(8, 1, 2), r.me, 0, a.Slice(1, 16).Strided(8, 1, 2), r.me, 0)))
	r.Must(a.Free())
}

// inUse has rank 0 try to free what an unfinished operation uses, which it may do the moment that one has ended.
func (r *rank) inUse() {
	for _, role := range []role{sending, receiving, reducing, hearing} {
		o := operation{role: role, size: large, c: r.World, m: r.flat(onDevice, []int{ours, theirs}[r.me], large)}
		if r.me == 1 {
			r.meet(2)
		}
		request := o.begin()
		if r.me == 0 {
			r.invalid("Free during "+string(role), o.m.array.Free())
			r.invalid("Close during "+string(role), r.device.Close())
			r.meet(2)
		}
		r.Must(r.wait(request))
		o.m.free()
	}
}

func TestMisuseIsInvalid(t *testing.T) {
	run(t, ranktest.Spec{Ranks: 2}, func(r *rank) {
		r.badArrays()
		r.overlaps()
		r.inUse()

		a := r.alloc(8)
		r.Must(r.device.Close())
		r.refusedArray("an array of a closed device", a)
		r.invalid("Alloc on a closed device", errorOf(device.Alloc[int32](r.device, 1)))
	})
}

// Only the driver can tell, so this is found later than any other bad buffer.
func TestABadStreamIsRefusedBeforeAnythingIsDone(t *testing.T) {
	run(t, ranktest.Spec{Ranks: 2}, func(r *rank) {
		a := r.alloc(8)
		r.gate.inject(fakedevice.Mark, fault.Invalid("no such stream"))
		r.refused("a bad stream", a.Buffer())

		piece := resilient.Piece{Name: "array", Offset: 8 * r.me, Data: ft.Slice(make([]int32, 8))}
		badAtOne := piece
		if r.me == 0 {
			badAtOne.Data = a.Buffer()
		}
		r.Must(errorOf(resilient.Run(r.Ctx, r.World, resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
			r.invalid("Save", e.Save(ctx, 1, badAtOne))
			r.Must(e.Save(ctx, 1, piece))
			_, _, err := e.Load(ctx, badAtOne)
			r.invalid("Load", err)
			return nil
		})))
		r.Must(a.Free())
	})
}

func TestWindowsRefuseDeviceBuffers(t *testing.T) {
	run(t, ranktest.Spec{Ranks: 2}, func(r *rank) {
		b, host, other := r.alloc(1).Buffer(), ft.Slice([]int32{0}), ft.Slice([]int32{0})
		r.refusedByAll("NewWindow", func(c *ft.Comm) error { return errorOf(c.NewWindow(r.Ctx, b)) })
		mapped, err := ft.Alloc[int32](r.Job, 1)
		r.Must(err)
		// Ranks reach memory from Alloc by themselves, and other memory through its owner.
		for _, exposed := range [][]int32{mapped, {0}} {
			w, err := r.World.NewWindow(r.Ctx, ft.Slice(exposed))
			r.Must(err)
			r.Must(w.Fence(r.Ctx))
			for target := range r.size {
				r.invalid("Put", w.Put(b, target, 0))
				r.invalid("Get", w.Get(b, target, 0))
				r.invalid("Accumulate", w.Accumulate(b, target, 0, ft.Sum))
				r.invalid("FetchAndOp's operand", w.FetchAndOp(b, host, target, 0, ft.Sum))
				r.invalid("FetchAndOp's result", w.FetchAndOp(host, b, target, 0, ft.Sum))
				r.invalid("CompareAndSwap's value", w.CompareAndSwap(b, host, other, target, 0))
				r.invalid("CompareAndSwap's comparand", w.CompareAndSwap(host, b, other, target, 0))
				r.invalid("CompareAndSwap's result", w.CompareAndSwap(host, other, b, target, 0))
			}
			r.Must(w.Fence(r.Ctx))
			r.Must(w.Free(r.Ctx))
		}
		r.Must(ft.Free(r.Job, mapped))
	})
}
