package device_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// In these tests rank 1 pulls from rank 0's device.

func (r *rank) pulls() int {
	return int(r.Metric("muster_messages_total", "protocol", "get", "direction", "received"))
}

func (r *rank) awaitUnmapped() {
	r.Helper()
	r.Eventually("the peer's memory to be unmapped", func() bool { return r.gate.count().mappings == 0 })
}

// sendTwice checks how many of two messages from one allocation are pulled. It is mapped once, until it is freed.
func (r *rank) sendTwice(p placement, pulled int) {
	const width = 1201
	m, before := lay(r, p, message(blank, 1999*width), width), r.pulls()
	for salt := 1; salt <= 2; salt++ {
		if r.me == 0 {
			m.write(message(salt, m.n))
			r.Must(r.World.Send(r.Ctx, m.buffer(), 1, 0))
		} else {
			r.Must(errorOf(r.World.Recv(r.Ctx, m.buffer(), 0, 0)))
			m.verify("a message between devices", message(salt, m.n))
		}
	}
	if got, mappings := r.pulls()-before, r.gate.count().mappings; r.me == 1 && (got != pulled || mappings != min(pulled, 1)) {
		r.Fatalf("%d messages in %v memory were pulled through %d mappings, want %d", got, p, mappings, pulled)
	}
	r.barrier()
	m.free()
	r.awaitUnmapped()
}

func TestALargeMessageIsPulledUnlessTheImportIsRefused(t *testing.T) {
	needSharer(t)
	run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *rank) {
		r.sendTwice(onDevice, 2)
		r.sendTwice(stridedOnDevice, 2)
		r.gate.inject(fakedevice.Import, errInjected)
		if r.sendTwice(onDevice, 0); r.me == 1 && r.gate.count().refusals == 0 {
			r.Fatal("no import was tried")
		}
	})
}

// holdPull begins a receive, and returns once its copy from the sender's memory is held back.
func (r *rank) holdPull(c *ft.Comm, in *memory[byte]) ft.Request {
	r.Helper()
	r.gate.hold()
	receive := c.Irecv(in.buffer(), 0, 0)
	if in.awaitHeld("the pull"); r.gate.count().mappings != 1 {
		r.Fatal("the message is not being pulled")
	}
	return receive
}

// withdraw is the sender's side. Its link stalls for a third of a second, so that no frame warns the receiver.
func (r *rank) withdraw(by trigger, o *operation, faults *btl.Faults) {
	o.start(r, by.blocking)
	r.meet(2)
	faults.Throttle("", 3*small)
	r.Must(r.World.Send(r.Ctx, ft.Slice(make([]byte, small)), 1, 0))
	faults.Throttle("", 0)
	if by == byRevoke {
		r.Must(o.c.Revoke())
	} else {
		o.cancel()
	}
	r.expect(o.name, r.await(o.name, o.result), by.class)
	o.m.write(message(blank, o.size))
	r.meet(2)
	if by != byRevoke {
		r.Must(o.c.Send(r.Ctx, ft.Slice(message(substitute, o.size)), 1, 0))
	}
}

// pullWithdrawn is the receiver's side.
func (r *rank) pullWithdrawn(by trigger, o *operation) {
	receive := r.holdPull(o.c, o.m)
	r.meet(2)
	r.meet(2)
	r.Must(r.gate.release())
	if err := r.wait(receive); by == byRevoke {
		r.expect(o.name, err, ft.ErrRevoked)
	} else {
		r.check(o.name, err)
		o.m.verify(o.name, message(substitute, o.size))
	}
	r.Must(errorOf(r.World.Recv(r.Ctx, ft.Slice(make([]byte, small)), 0, 0)))
}

// Cancel is no trigger here, since it leaves the buffer with the send until the receiver has answered.
func TestAnOverwrittenBufferIsNeverDeliveredByAPull(t *testing.T) {
	needSharer(t)
	var faults btl.Faults
	options := func(int) []ft.Option { return []ft.Option{faults.Option()} }
	run(t, ranktest.Spec{Ranks: 2, Transport: "shm", Options: options}, func(r *rank) {
		for _, by := range []trigger{byContext, byRevoke} {
			o := &operation{name: "a pull whose send is stopped by " + by.name, role: sending, size: large}
			if o.c, o.m = r.dup(), r.flat(onDevice, []int{ours, theirs}[r.me], large); r.me == 0 {
				r.withdraw(by, o, &faults)
			} else {
				r.pullWithdrawn(by, o)
			}
			r.barrier()
			o.m.free()
			r.awaitUnmapped()
		}
	})
}

func TestAPullOutlivesItsExporter(t *testing.T) {
	needSharer(t)
	run(t, ranktest.Spec{Ranks: 3, Transport: "shm", Lost: []int{0}}, func(r *rank) {
		switch m := r.flat(onDevice, 1+r.me, huge); r.me {
		case 0:
			r.World.Isend(m.buffer(), 1, 0)
			r.AwaitNote("held")
			r.Die()
		case 1:
			receive := r.holdPull(r.World, m)
			r.Note("held", "")
			r.AwaitFailed(0)
			r.Eventually("the exporter to be gone", func() bool { return errors.Is(syscall.Kill(r.PID(0), 0), syscall.ESRCH) })
			r.Must(r.gate.release())
			r.Want(r.wait(receive), ft.ErrProcFailed)
			sameBits(r, "the copy from a dead rank's memory", m.read()[margin:][:pushed], message(1, pushed))
			r.awaitUnmapped()
		}
		r.AwaitFailed(0)
		before := r.pulls()
		if r.transfer(2, 1, route{onDevice, onDevice}, large, 1, 1); r.me == 1 && r.pulls() != before+1 {
			r.Fatal("the survivor pulls no more")
		}
		c, err := r.World.Shrink(r.Ctx)
		r.Must(err)
		r.countRanks(c, 2)
	})
}
