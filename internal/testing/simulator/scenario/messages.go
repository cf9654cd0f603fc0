package scenario

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// message is one of an exchange. Its tag is its place in the list.
type message struct {
	from, to, size int
	memory         []byte
	request        ft.Request
}

// exchange begins many sends and receives between any ranks, and then waits for them all.
func (t *turn) exchange() error {
	t.doing = "an exchange"
	wildcards, messages := t.dice.IntN(4) == 0, make([]message, 1+t.dice.IntN(3*t.size))
	longest, pair := 0, t.dice.IntN(2) == 0
	for i := range messages {
		m := message{from: t.dice.IntN(t.size), to: t.dice.IntN(t.size), size: t.messageSize()}
		if pair && i > 0 {
			m.from, m.to = messages[0].from, messages[0].to
		}
		if messages[i] = m; m.to == t.me {
			longest = max(longest, m.size)
		}
	}
	var sends, receives []message
	post := []func(){
		func() { sends = t.beginSends(messages) },
		func() {
			for _, m := range messages {
				if wildcards {
					m.from, m.size = ft.AnySource, longest
				}
				if m.to == t.me {
					m.memory = make([]byte, m.size)
					m.request = t.c.Irecv(layOut(m.memory), m.from, ft.AnyTag)
					receives = append(receives, m)
				}
			}
		},
	}
	for _, i := range sched.Perm(len(post)) {
		post[i]()
		dawdle()
	}
	err := t.finishReceives(messages, receives)
	for _, m := range sends {
		_, sendErr := t.wait(m.request)
		err = worse(err, sendErr)
		t.giveBack(m.memory)
	}
	return err
}

func (t *turn) beginSends(messages []message) (sends []message) {
	for tag, m := range messages {
		if m.from == t.me {
			m.memory = bytes.Clone(pattern(m.size, t.number, tag))
			m.request = sched.Pick(t.c.Isend, t.c.Isend, t.c.Issend)(layOut(m.memory), m.to, tag)
			sends = append(sends, m)
		}
	}
	return sends
}

// finishReceives checks that each gets the oldest message from its sender that no earlier one has had.
func (t *turn) finishReceives(messages, receives []message) (err error) {
	next := make([]int, t.size)
	for _, m := range receives {
		status, failure := t.wait(m.request)
		if err = worse(err, failure); failure == nil {
			from := status.Source
			skipped := slices.IndexFunc(messages[next[from]:], func(m message) bool { return m.from == from && m.to == t.me })
			if due := next[from] + skipped; skipped < 0 || status.Tag < due || status.Tag > due && err == nil {
				sched.Fail("lie: %v has message %d from rank %d out of order", t.rank, status.Tag, from)
				return nil
			}
			t.expect(m.memory[:status.Bytes], pattern(messages[status.Tag].size, t.number, status.Tag), "Irecv")
			next[from] = status.Tag + 1
		}
		t.giveBack(m.memory)
	}
	return err
}

// layOut sometimes hides that a buffer is contiguous, so that it is packed.
func layOut(b []byte) ft.Buffer {
	if len(b) < 2 || !sched.OneIn(8) {
		return ft.Slice(b)
	}
	return ft.Indexed(b, []int{0, len(b) / 2}, []int{len(b) / 2, len(b) - len(b)/2})
}

// dawdle leaves the engine to its background goroutine, as a rank that computes does.
func dawdle() {
	if sched.OneIn(3) {
		time.Sleep(sched.Between(10*time.Microsecond, 30*time.Millisecond))
	}
}

// worse prefers an error that ends the rank.
func worse(a, b error) error {
	if b != nil && !ft.Recoverable(b) {
		return b
	}
	return cmp.Or(a, b)
}

// wait returns a request's final result, by any of the ways to wait. It revokes after an error.
func (t *turn) wait(r ft.Request) (status ft.Status, err error) {
	for done := false; !done; {
		switch sched.N(4) {
		case 0:
			status, done, err = r.Test()
		case 1:
			<-r.Done()
		case 2:
			_, status, err = ft.WaitAny(t.ctx, r)
			done = !errors.Is(err, ft.ErrProcFailedPending)
		default:
			status, err = r.Wait(t.ctx)
			done = !errors.Is(err, ft.ErrProcFailedPending)
		}
		if err != nil {
			_ = t.c.Revoke() // fails only once the job has ended
		}
	}
	return status, err
}

// ring passes small messages round with blocking calls, which take the express paths where they can.
func (t *turn) ring() error {
	t.doing = "a ring"
	next, previous := (t.me+1)%t.size, (t.me+t.size-1)%t.size
	for lap := range 1 + t.dice.IntN(6) {
		size := t.between(1, 2048)
		out, in := bytes.Clone(pattern(size, t.number, lap, t.me)), make([]byte, size)
		var err error
		switch {
		case t.me == 0:
			_, err = t.c.Sendrecv(t.ctx, ft.Slice(out), next, 0, ft.Slice(in), previous, 0)
		case sched.OneIn(4):
			err = t.c.Bsend(ft.Slice(out), next, 0)
		default:
			err = t.c.Send(t.ctx, ft.Slice(out), next, 0)
		}
		if t.giveBack(out); err == nil && t.me != 0 {
			_, err = t.c.Recv(t.ctx, ft.Slice(in), previous, 0)
		}
		if err == nil {
			t.expect(in, pattern(size, t.number, lap, previous), "Recv")
		}
		if t.giveBack(in); err != nil {
			return err
		}
	}
	return nil
}

// probes has each rank learn the size of its predecessor's message before it receives it.
func (t *turn) probes() error {
	t.doing = "a probe"
	size, previous := t.messageSize(), (t.me+t.size-1)%t.size
	out := bytes.Clone(pattern(size, t.number, t.me))
	send := t.c.Isend(ft.Slice(out), (t.me+1)%t.size, 0)
	in, err := t.probeAndReceive(sched.Pick(previous, ft.AnySource))
	if err == nil {
		t.expect(in, pattern(size, t.number, previous), "a receive after a probe")
	} else {
		_ = t.c.Revoke() // fails only once the job has ended
	}
	_, sendErr := t.wait(send)
	t.giveBack(in, out)
	return worse(err, sendErr)
}

func (t *turn) probeAndReceive(from int) (in []byte, err error) {
	if sched.OneIn(2) {
		status, err := t.c.Probe(t.ctx, from, 0)
		if err == nil {
			in = make([]byte, status.Bytes)
			_, err = t.c.Recv(t.ctx, ft.Slice(in), status.Source, 0)
		}
		return in, err
	}
	m, err := t.c.Mprobe(t.ctx, from, 0)
	if err == nil {
		dawdle()
		in = make([]byte, m.Status().Bytes)
		_, err = m.Recv(t.ctx, ft.Slice(in))
	}
	return in, err
}

// flood sends more than the credit allows to a rank that is not yet receiving.
func (t *turn) flood() error {
	const size, count = 24 << 10, 200
	t.doing = "a flood"
	from, to := t.dice.IntN(t.size), t.dice.IntN(t.size)
	var sends []ft.Request
	for i := 0; i < count && t.me == from; i++ {
		sends = append(sends, t.c.Isend(ft.Slice(pattern(size, t.number, i)), to, 0))
	}
	if t.me == to {
		time.Sleep(sched.Between(time.Millisecond, 300*time.Millisecond))
		in := make([]byte, size)
		for i := range count {
			if _, err := t.c.Recv(t.ctx, ft.Slice(in), from, 0); err != nil {
				_ = t.c.Revoke() // fails only once the job has ended
				return worse(err, ft.WaitAll(t.ctx, sends...))
			}
			t.expect(in, pattern(size, t.number, i), "Recv")
		}
	}
	return ft.WaitAll(t.ctx, sends...)
}

// impatient has pairs of ranks give up on sends and receives. The receiver must get exactly those that succeeded.
func (t *turn) impatient() error {
	t.doing = "calls whose contexts end"
	sizes := make([]int, 1+t.dice.IntN(4))
	for i := range sizes {
		// Only a message that is not eager can be given up.
		if sizes[i] = t.messageSize(); t.dice.IntN(4) == 0 {
			sizes[i] = t.between(64<<10, largest)
		}
	}
	switch partner := t.me ^ 1; {
	case partner >= t.size:
		return nil
	case t.me < partner:
		return t.sendImpatiently(partner, sizes)
	default:
		return t.receiveImpatiently(partner, sizes)
	}
}

func (t *turn) sendImpatiently(to int, sizes []int) error {
	var sent byte
	for tag, size := range sizes {
		out := bytes.Clone(pattern(size, t.number, tag))
		t.countHaste(membersOf(t.c)[to])
		ctx, cancel := context.WithTimeout(t.ctx, sched.Between(10*time.Microsecond, 20*time.Millisecond))
		var err error
		if sched.OneIn(3) {
			r := sched.Pick(t.c.Isend, t.c.Issend)(ft.Slice(out), to, tag)
			<-ctx.Done()
			r.Cancel()
			_, err = r.Wait(t.ctx)
		} else {
			err = sched.Pick(t.c.Send, t.c.Send, t.c.Ssend)(ctx, layOut(out), to, tag)
		}
		cancel()
		if t.giveBack(out); err == nil {
			sent |= 1 << tag
		} else if !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, ft.ErrCanceled) {
			return err
		}
	}
	return t.c.Send(t.ctx, ft.Value(&sent), to, len(sizes))
}

func (t *turn) receiveImpatiently(from int, sizes []int) error {
	var received byte
	for patience := sched.Between(10*time.Microsecond, 10*time.Millisecond); ; patience *= 2 {
		dawdle()
		in := make([]byte, slices.Max(sizes)+1)
		ctx, cancel := context.WithTimeout(t.ctx, patience)
		status, err := t.c.Recv(ctx, layOut(in), from, ft.AnyTag)
		cancel()
		last := err == nil && status.Tag == len(sizes)
		switch {
		case last && in[0] != received:
			sched.Fail("lie: %v has received messages %04b, and the sends of %04b succeeded", t.rank, received, in[0])
		case err == nil && received>>status.Tag != 0:
			sched.Fail("lie: %v has message %d out of order", t.rank, status.Tag)
		case err == nil && !last:
			received |= 1 << status.Tag
			t.expect(in[:status.Bytes], pattern(sizes[status.Tag], t.number, status.Tag), "Recv")
		}
		if t.giveBack(in); last || err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}
