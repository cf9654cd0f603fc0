package device_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// In these tests rank 0 has operations on its device stopped, all at once and each on a communicator of its own.

// A trigger is what stops an operation.
type trigger struct {
	name     string
	class    error
	blocking bool // rank 0 makes the blocking calls
}

var (
	byRevoke  = trigger{"a revoke", ft.ErrRevoked, false}
	byCancel  = trigger{"Cancel", ft.ErrCanceled, false}
	byContext = trigger{"its context", context.Canceled, true}
	byVerdict = trigger{"a verdict", ft.ErrProcFailed, true}
	byLeave   = trigger{"Leave", ft.ErrClosed, true}

	triggers = []trigger{byRevoke, byCancel, byContext, byVerdict}
)

// withdraws reports a trigger after which messages can still be sent.
func (t trigger) withdraws() bool { return t == byCancel || t == byContext }

// A role is rank 0's in an operation.
type role string

const (
	sending   role = "a send"
	receiving role = "a receive"
	reducing  role = "an Allreduce"
	hearing   role = "a Bcast"
)

// The salts of each rank's data, and of the message that follows a canceled one.
const ours, theirs, substitute = 1, 2, 3

type operation struct {
	role   role
	size   int
	peerAt placement

	name   string
	c      *ft.Comm
	m      *memory[byte]
	cancel func()
	result <-chan error
	err    error
}

func (r *rank) prepare(by trigger, largest int) []*operation {
	all := []*operation{
		{role: sending, size: small}, {role: sending, size: pushed}, {role: sending, size: largest},
		{role: receiving, size: small}, {role: receiving, size: pushed}, {role: receiving, size: largest},
		{role: receiving, size: pushed + 1, peerAt: onDevice},
		{role: reducing, size: small}, {role: reducing, size: pushed}, {role: hearing, size: small}, {role: hearing, size: pushed},
	}
	for _, o := range all {
		o.name = fmt.Sprintf("%s of %d bytes, stopped by %s", o.role, o.size, by.name)
		o.c, o.m = r.dup(), r.flat([]placement{onDevice, o.peerAt}[r.me], []int{ours, theirs}[r.me], o.size)
	}
	return all
}

func (o *operation) collective() bool { return o.role == reducing || o.role == hearing }

// sends reports whether this rank sends the operation's one message.
func (o *operation) sends() bool { return (o.role == sending) == (o.c.Rank() == 0) }

func (o *operation) call(ctx context.Context) error {
	switch b, peer := o.m.buffer(), 1-o.c.Rank(); {
	case o.role == reducing:
		return o.c.Allreduce(ctx, b, b, ft.BitXor)
	case o.role == hearing:
		return o.c.Bcast(ctx, b, 1)
	case o.sends():
		return o.c.Send(ctx, b, peer, 0)
	default:
		return errorOf(o.c.Recv(ctx, b, peer, 0))
	}
}

func (o *operation) begin() ft.Request {
	switch b, peer := o.m.buffer(), 1-o.c.Rank(); {
	case o.role == reducing:
		return o.c.Iallreduce(b, b, ft.BitXor)
	case o.role == hearing:
		return o.c.Ibcast(b, 1)
	case o.sends():
		return o.c.Isend(b, peer, 0)
	default:
		return o.c.Irecv(b, peer, 0)
	}
}

func (o *operation) start(r *rank, blocking bool) {
	if blocking {
		ctx, cancel := context.WithCancel(r.Ctx)
		o.cancel, o.result = cancel, aside(func() error { return o.call(ctx) })
	} else {
		request := o.begin()
		o.cancel, o.result = request.Cancel, aside(func() error { return r.wait(request) })
	}
}

// answer is what both buffers hold after success.
func (o *operation) answer() []byte {
	if o.role == sending {
		return message(ours, o.size)
	}
	data := message(theirs, o.size)
	if o.role == reducing {
		for i, b := range message(ours, o.size) {
			data[i] ^= b
		}
	}
	return data
}

// arrivedWhole reports a receive that the sender's death cannot spoil.
func (o *operation) arrivedWhole() bool { return o.role == receiving && o.size == small }

// fire returns once rank 0's engine has seen the trigger.
func (r *rank) fire(by trigger, all []*operation) {
	r.meet(2)
	for _, o := range all {
		switch by {
		case byRevoke:
			r.Eventually("the revoke", o.c.Revoked)
		case byVerdict:
			r.AwaitFailed(1)
		default:
			o.cancel()
		}
	}
}

// checkResult takes the result of an operation at rank 0, and overwrites its buffer.
func (r *rank) checkResult(by trigger, o *operation) {
	r.Helper()
	switch o.err = r.await(o.name, o.result); {
	case o.err == nil:
		o.m.verify(o.name, o.answer())
	case by == byVerdict && o.arrivedWhole():
		r.Fatalf("%s: the message had arrived, and the error is %v", o.name, o.err)
	case o.collective() && by == byCancel && errors.Is(o.err, ft.ErrRevoked):
	default:
		r.expect(o.name, o.err, by.class)
	}
	o.m.write(message(blank, o.size))
}

// checkAftermath shows that a withdrawn message has one outcome at both ends, and that no buffer was written late.
func (r *rank) checkAftermath(by trigger, all []*operation) {
	for _, o := range all {
		if !by.withdraws() || o.collective() {
			continue
		}
		if o.sends() {
			r.Note(o.name, fmt.Sprint(o.err == nil))
		}
		if o.err != nil && o.sends() {
			r.check(o.name, o.c.Send(r.Ctx, ft.Slice(message(substitute, o.size)), 1, 0))
		} else if o.err != nil {
			again := r.flat(onDevice, blank, o.size)
			r.check(o.name, errorOf(o.c.Recv(r.Ctx, again.buffer(), 1, 0)))
			again.finish(o.name+" and received again", o.answer())
		}
	}
	if by != byVerdict {
		r.barrier()
	}
	for _, o := range all {
		o.m.finish(o.name+" and overwritten", message(blank, o.size))
	}
}

// partner is rank 1's side.
func (r *rank) partner(by trigger, all []*operation) {
	for _, o := range all {
		o.start(r, false)
	}
	r.barrier()
	if r.meet(2); by == byVerdict {
		r.Die()
	}
	for _, o := range all {
		if by == byRevoke {
			r.Must(o.c.Revoke())
		}
	}
	for _, o := range all {
		err, want := r.await(o.name, o.result), o.answer()
		if err != nil && (o.collective() || by == byRevoke) {
			r.expect(o.name, err, ft.ErrRevoked)
			continue
		}
		if r.check(o.name, err); by.withdraws() && o.role == sending && r.AwaitNote(o.name) == "false" {
			want = message(substitute, o.size)
		}
		o.m.finish(o.name, want)
	}
	r.barrier()
}

func onEachTrigger(t *testing.T, largest int, subject func(r *rank, by trigger, all []*operation)) {
	onEachTransport(t, ranktest.Spec{Ranks: 2, Lost: []int{1}}, func(r *rank) {
		for _, by := range triggers {
			if all := r.prepare(by, largest); r.me == 1 {
				r.partner(by, all)
			} else {
				// The peer's messages are here once the barrier has been passed.
				r.barrier()
				subject(r, by, all)
				r.checkAftermath(by, all)
			}
		}
	})
}

// startHeld returns once each operation has a copy that is held back.
func (r *rank) startHeld(by trigger, all []*operation) {
	r.gate.hold()
	for _, o := range all {
		o.start(r, by.blocking)
		o.m.awaitHeld(o.name)
	}
}

// releaseHeld first checks that none has ended.
func (r *rank) releaseHeld(all []*operation) {
	time.Sleep(grace)
	for _, o := range all {
		if len(o.result) > 0 {
			r.Fatalf("%s: it ended before its copy, with %v", o.name, <-o.result)
		}
		r.expect(o.name+": Free", o.m.array.Free(), ft.ErrInvalid)
	}
	r.Must(r.gate.release())
}

// startBlocked begins the operations behind a kernel that fills other memory.
func (r *rank) startBlocked(by trigger, all []*operation, other *memory[byte]) (release func()) {
	release = r.block(allocationOf(other.array), filled)
	for _, o := range all {
		marks := r.gate.count().marks
		o.start(r, by.blocking)
		r.Eventually(o.name+" to begin", func() bool { return r.gate.count().marks > marks })
	}
	return release
}

func TestAStoppedOperationOutlastsItsCopyAndThenWritesNothing(t *testing.T) {
	onEachTrigger(t, huge, func(r *rank, by trigger, all []*operation) {
		r.startHeld(by, all)
		r.fire(by, all)
		r.releaseHeld(all)
		for _, o := range all {
			if r.checkResult(by, o); o.err == nil && o.size == huge && !by.withdraws() {
				r.Fatalf("%s: it succeeded", o.name)
			}
		}
	})
}

// copyAside begins the sends that take a copy first, unless the trigger is one that only a request has.
func (r *rank) copyAside(by trigger, c *ft.Comm, b ft.Buffer) map[string]<-chan error {
	if by.withdraws() {
		return nil
	}
	marks := r.gate.count().marks
	results := map[string]<-chan error{
		"Bsend":      aside(func() error { return c.Bsend(b, 1, 1) }),
		"SendActive": aside(func() error { return c.SendActive(r.Ctx, 1, 0, nil, b) }),
	}
	r.Eventually("the sends to begin", func() bool { return r.gate.count().marks >= marks+len(results) })
	return results
}

func TestAStoppedOperationDoesNotWaitForTheCallersStream(t *testing.T) {
	onEachTrigger(t, large, func(r *rank, by trigger, all []*operation) {
		other := r.flat(onDevice, blank, small)
		release := r.startBlocked(by, all, other)
		copiers := r.copyAside(by, all[0].c, other.buffer())
		r.fire(by, all)
		for name, result := range copiers {
			r.expect(name+", stopped by "+by.name, r.await(name+" to end", result), by.class)
		}
		for _, o := range all {
			if by != byVerdict || !o.arrivedWhole() {
				r.Eventually(o.name+" to end", func() bool { return len(o.result) > 0 })
			}
		}
		release()
		for _, o := range all {
			stopped := by != byVerdict || !o.arrivedWhole()
			if stopped {
				o.m.verify(o.name, message(ours, o.size))
			}
			if r.checkResult(by, o); stopped && o.err == nil {
				r.Fatalf("%s: it succeeded before the kernel had ended", o.name)
			}
		}
	})
}

// The job ends with some operations' copies held back, and with others behind a kernel.
func TestLeaveWaitsForCopiesAndNotForKernels(t *testing.T) {
	result := run(t, ranktest.Spec{Ranks: 2, Lost: []int{0}}, func(r *rank) {
		held, blocked := r.prepare(byLeave, large), r.prepare(byLeave, large)
		if r.me == 1 {
			for _, o := range slices.Concat(held, blocked) {
				o.start(r, false)
			}
			r.barrier()
			r.AwaitFailed(0)
			for _, o := range slices.Concat(held, blocked) {
				if err := r.await(o.name, o.result); err == nil {
					o.m.verify(o.name, o.answer())
				} else {
					r.expect(o.name, err, ft.ErrProcFailed)
				}
			}
			return
		}
		other := r.flat(onDevice, blank, small)
		r.barrier()
		r.startHeld(byLeave, held)
		release := r.startBlocked(byLeave, blocked, other)
		left := aside(func() error { return r.Job.Leave(r.Ctx) })
		for _, o := range blocked {
			r.expect(o.name, r.await(o.name+" to end", o.result), ft.ErrClosed)
		}
		r.releaseHeld(held)
		release()
		for _, o := range held {
			r.checkResult(byLeave, o)
		}
		r.Must(r.await("Leave", left))
		for i := range held {
			held[i].m.finish(held[i].name+" and overwritten", message(blank, held[i].size))
			blocked[i].m.finish(blocked[i].name, message(ours, blocked[i].size))
		}
	})
	requireClosed(t, result, 0)
}
