package device_test

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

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

func (r *rank) withdrawDuringPull(by trigger) {
	what := "a pull whose send is stopped by " + by.name
	o := operation{role: sending, c: r.dup(), m: r.flat(onDevice, ours*(1-r.me), large)}
	if r.me == 1 {
		receive := r.holdPull(o.c, o.m)
		// Only Cancel may wait for the receiver's answer, and so for its copy.
		if r.meet(2); by == byCancel {
			time.Sleep(grace)
		} else {
			r.AwaitNote(what)
		}
		r.Must(r.gate.release())
		if err := r.wait(receive); by == byRevoke {
			r.expect(what, err, ft.ErrRevoked)
		} else if r.check(what, err); r.AwaitNote(what) == "true" {
			o.m.verify(what, message(ours, large))
		} else {
			o.m.verify(what, message(substitute, large))
		}
	} else {
		o.start(r, by.blocking)
		if r.meet(2); by == byRevoke {
			r.Must(o.c.Revoke())
		} else {
			o.cancel()
		}
		err := r.await(what, o.result)
		if err != nil || by != byCancel {
			r.expect(what, err, by.class)
		}
		o.m.write(message(blank, large))
		if r.Note(what, fmt.Sprint(err == nil)); err != nil && by != byRevoke {
			r.Must(o.c.Send(r.Ctx, ft.Slice(message(substitute, large)), 1, 0))
		}
	}
	r.barrier()
	o.m.free()
	r.awaitUnmapped()
}

func TestAnOverwrittenBufferIsNeverDeliveredByAPull(t *testing.T) {
	needSharer(t)
	run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *rank) {
		for _, by := range []trigger{byContext, byCancel, byRevoke} {
			r.withdrawDuringPull(by)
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
