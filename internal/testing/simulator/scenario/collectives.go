package scenario

import (
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// collectives makes a few. Now and then a rank's context ends in one, which revokes the communicator.
func (t *turn) collectives() error {
	ctx, cancel := t.sometimesBrief()
	defer cancel()
	for i := range 1 + t.dice.IntN(3) {
		dawdle()
		if err := t.collective(ctx, t.c, i); err != nil {
			return gaveUp(err)
		}
	}
	return nil
}

// collective makes one call, and compares its result with the serial answer.
func (t *turn) collective(ctx context.Context, c *ft.Comm, call int) (err error) {
	me, n := c.Rank(), c.Size()
	kind, size, root := t.dice.IntN(9), t.messageSize()/t.size, t.dice.IntN(t.size)%n
	part := func(rank int) []byte { return pattern(size, t.number, call, rank) }
	joined := func(part func(rank int) []byte) (b []byte) {
		for rank := range n {
			b = append(b, part(rank)...)
		}
		return b
	}
	reduced := func(ranks int) []byte {
		b := make([]byte, size)
		for rank := range ranks {
			subtle.XORBytes(b, b, part(rank))
		}
		return b
	}
	op := ft.BitXor
	if t.dice.IntN(4) == 0 {
		op = ft.NewOp(func(in, inout []byte) { subtle.XORBytes(inout, in, inout) }, false)
	}
	out, in := bytes.Clone(part(me)), make([]byte, size)
	var want []byte
	switch kind {
	case 0:
		t.doing, want = "Allreduce", reduced(n)
		err = c.Allreduce(ctx, ft.Slice(out), ft.Slice(in), op)
	case 1:
		t.doing, want = "Iallreduce", reduced(n)
		request := c.Iallreduce(ft.Slice(out), ft.Slice(in), op)
		dawdle()
		err = ft.WaitAll(ctx, request)
	case 2:
		t.doing, want = "Scan", reduced(me+1)
		err = c.Scan(ctx, ft.Slice(out), ft.Slice(in), op)
	case 3:
		t.doing, want, in = "Bcast", part(root), out
		err = c.Bcast(ctx, ft.Slice(in), root)
	case 4:
		t.doing, want, in = "Allgather", joined(part), make([]byte, n*size)
		err = c.Allgather(ctx, ft.Slice(out), ft.Slice(in))
	case 5:
		t.doing, want, in = "Alltoall", joined(func(rank int) []byte { return part(rank*n + me) }), make([]byte, n*size)
		out = joined(func(rank int) []byte { return part(me*n + rank) })
		err = c.Alltoall(ctx, ft.Slice(out), ft.Slice(in))
	case 6:
		t.doing, want, out = "Scatter", part(me), joined(part)
		err = c.Scatter(ctx, ft.Slice(out), ft.Slice(in), root)
	case 7:
		if t.doing, want = "Reduce", reduced(n); me != root {
			want, in = nil, nil
		}
		err = c.Reduce(ctx, ft.Slice(out), ft.Slice(in), op, root)
	default:
		t.doing, in = "Barrier", nil
		err = c.Barrier(ctx)
	}
	if err == nil {
		t.expect(in, want, t.doing)
	}
	t.giveBack(out, in)
	return err
}

// agreements has several under way at once.
func (t *turn) agreements() error {
	t.doing = "Iagree"
	var futures []*ft.Future[uint64]
	for range 1 + t.dice.IntN(4) {
		dawdle()
		if sched.OneIn(2) {
			t.c.AckFailed(sched.N(t.size))
		}
		futures = append(futures, t.c.Iagree(^uint64(1<<t.me)))
	}
	var trouble error
	for i, future := range futures {
		flags, err := future.Wait(t.ctx)
		trouble = worse(trouble, t.checkAgreement(t.c, fmt.Sprint(t.number, ".", i), flags, err))
	}
	// Once all have acknowledged a failure, the next agreement no longer reports it.
	if trouble == nil && len(t.c.Failed()) > 0 {
		return ft.ErrProcFailed
	}
	return trouble
}

// checkAgreement takes the result of one in which each rank cleared its own bit.
func (t *turn) checkAgreement(c *ft.Comm, name string, flags uint64, err error) error {
	if err != nil && !errors.Is(err, ft.ErrProcFailed) {
		return err
	}
	if flags&(1<<c.Rank()) != 0 {
		t.accuse("lie: %v is left out of agreement %s", t.rank, name)
	}
	t.decide("agreement "+name+" on "+nameOf(c), flags, err != nil)
	return err
}

// creation makes a communicator while a rank may be revoking its parent, so that it can exist at some ranks only.
func (t *turn) creation() error {
	revoker, splits, talks := t.dice.IntN(2*t.size), t.dice.IntN(3) == 0, t.dice.IntN(2) == 0
	revoked := make(chan struct{})
	go func() {
		if revoker == t.me {
			sched.Sleep(sched.Between(t.Network.Slowest/10, 8*t.Network.Slowest))
			_ = t.c.Revoke() // fails only once the job has ended
		}
		close(revoked)
	}()
	var child *ft.Comm
	var err error
	if t.doing = "Dup or Split"; splits {
		child, err = t.c.Split(t.ctx, t.me%2, -t.me)
	} else {
		child, err = t.c.Dup(t.ctx)
	}
	if <-revoked; err != nil {
		return err
	}
	t.decide("the members of "+nameOf(child), membersOf(child))
	if talks {
		if err = t.collective(t.ctx, child, 0); err != nil {
			_ = child.Revoke() // as above
		}
	}
	t.doing = "Agree on a new communicator"
	flags, agreeErr := child.Agree(t.ctx, ^uint64(1<<child.Rank()))
	return worse(worse(err, t.checkAgreement(child, "0", flags, agreeErr)), child.Free())
}
