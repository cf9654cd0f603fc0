package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/job/spawn"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// A spawn is a recruitment. The root has its launcher start the children, as spares that stay out of the pool, and
// waits until each answers. Its note in the agreement then tells every rank whom to claim, so the call outlives it.

// childPatience is how long the children have to call Init, unless MUSTER_INIT_TIMEOUT is set.
const childPatience = time.Minute

// order is the root's note.
type order struct {
	children []int // members
	// fromPool is how many waiting spares to take, where there is no launcher.
	fromPool int
	refusal  string
}

func (o order) note() string {
	return string(wire.AppendText(wire.AppendUint(wire.AppendInts(nil, o.children), uint64(o.fromPool)), o.refusal))
}

func readOrder(note string) (order, error) {
	r := wire.NewReader([]byte(note))
	o := order{children: r.Ints(), fromPool: r.Below(roster.MaxMembers), refusal: r.Text()}
	return o, r.Err()
}

// Spawn starts the processes that the root describes, and returns an intercommunicator whose first group is c's and
// whose second is theirs. It releases the lock while it waits.
func Spawn(ctx context.Context, c *comm.Comm, root int, commands []spawn.Command) (*comm.Comm, error) {
	switch {
	case root < 0 || root >= c.Size():
		return nil, fault.Invalid("root %d is not between 0 and %d", root, c.Size()-1)
	case c.Boundary() != 0:
		return nil, fault.Invalid("an intercommunicator cannot spawn")
	}
	// A rank that has met a failure goes on to Shrink instead, so the agreement must not be one of c's own.
	private, err := c.Dup(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = private.Free() }() // which fails only the second time
	n, note := Of(c), ""
	var request *spawn.Conn
	if c.Rank() == root {
		var o order
		if o, request, err = n.placeOrder(ctx, commands); err != nil {
			o = order{refusal: fault.Clip(err.Error())}
		}
		note = o.note()
	}
	r := n.newRecruitment(private, comm.Spawn, 0)
	if !r.Over() {
		r.StartWithNote(note)
	}
	err = r.Wait(ctx)
	r.Abandon()
	if request != nil {
		request.Conclude(err == nil)
	}
	return r.Comm(), err
}

// placeOrder is the root's part. It may return the request with an error too.
func (n *Node) placeOrder(ctx context.Context, commands []spawn.Command) (o order, request *spawn.Conn, err error) {
	total, err := spawn.Total(commands)
	switch {
	case err != nil:
		return o, nil, err
	case n.detector == nil:
		return o, nil, errors.New("this process runs alone, and has no launcher to start others: start it with mpiexec or `muster run`")
	case n.detector.Run().Spawner == "":
		return order{fromPool: total}, nil, nil
	}
	limit := cmp.Or(n.initTimeout, childPatience)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("a process has not joined the job within %v, which MUSTER_INIT_TIMEOUT sets", limit))
	defer cancel()
	known, first := n.numbered(), 0
	n.Engine.Unlock()
	if commands, err = spawn.Resolve(commands); err == nil {
		request, first, err = spawn.Ask(ctx, n.detector.Run().Spawner, commands)
	}
	n.Engine.Lock()
	for i := 0; i < total && err == nil; i++ {
		var member int
		member, err = n.awaitChild(ctx, known, first+i)
		o.children = append(o.children, member)
	}
	return o, request, cmp.Or(context.Cause(ctx), err)
}

// awaitChild returns the member that the launcher started with a number, once it answers. It is none of the first known.
func (n *Node) awaitChild(ctx context.Context, known, number int) (member int, err error) {
	e := n.Engine
	arrived := func() bool {
		newer := n.sparesFrom(known)
		i := slices.IndexFunc(newer, func(s *incarnation) bool { return s.spawned && s.startedAs == number })
		if i >= 0 {
			member = newer[i].member
		}
		return i >= 0 || e.Err() != nil
	}
	if err = cmp.Or(e.Doze(ctx, arrived, &n.changed), e.Err()); err != nil {
		return 0, err
	}
	e.Unlock()
	defer e.Lock()
	return member, backoff.Retry(func() error {
		e.Lock()
		card, ended := n.at(member).card, e.Err()
		e.Unlock()
		if card == nil || ended != nil {
			return backoff.Permanent(cmp.Or(ended, errors.New("a process ended before it had joined the job")))
		}
		return n.mesh.Probe(ctx, credentials(n.detector.Run(), n.member), member, card)
	}, etcdclient.Pauses(ctx))
}

// takeOrder reads the decision of a spawn, and returns why it has failed, if it has.
func (r *recruitment) takeOrder() (err error) {
	switch decision := r.Decision(); {
	case len(decision.Dead) > 0:
		return fault.ProcFailed(slices.Clone(r.c.Failures())...)
	case len(decision.Absent) > 0:
		return fault.ErrRevoked
	}
	if r.order, err = readOrder(r.Decision().Note); err == nil && r.order.refusal != "" {
		err = fmt.Errorf("%w: %s", fault.ErrSpawn, r.order.refusal)
	}
	return err
}

// children returns whom a spawn would claim: all that it has asked for, or none.
func (r *recruitment) children(waiting []int) []int {
	if r.order.fromPool > 0 && len(waiting) >= r.order.fromPool {
		return waiting[:r.order.fromPool]
	}
	return r.order.children
}

func (r *recruitment) errNoChildren() error {
	if r.order.fromPool == 0 {
		return fmt.Errorf("%w: a rank has stopped waiting for them", fault.ErrSpawn)
	}
	return fmt.Errorf("%w: the job was not started by mpiexec or `muster run`, and has %w to stand in: it needs %d",
		fault.ErrSpawn, fault.ErrNoSpare, r.order.fromPool)
}
