package grid

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

const haloTag = 0

// Exchange fills the halo of s, which has Len elements, from the ranks that own those cells. It leaves alone the cells
// beyond an edge that is not periodic, which can thus hold boundary values. All ranks make a grid's exchanges in the same
// order, with the same types.
//
// It waits only for neighbours, but fails as a collective on the grid's communicator does: with [ft.ErrProcFailed] once
// any rank is known to have failed, and with [ft.ErrRevoked] after a revoke. A rank that passes a bad argument, or whose
// ctx ends, revokes the communicator. After an error the halo is undefined, and the box is unchanged.
func Exchange[T any](ctx context.Context, g *Grid, s []T) error {
	return start("grid.Exchange", g, s).Wait(ctx)
}

// Start begins an Exchange, which goes on while the program computes. Until Wait returns, the program must not touch
// the halo, nor change the cells that are within the halo's width of it. Several may be under way, on different slices.
func Start[T any](g *Grid, s []T) *Pending { return start("grid.Start", g, s) }

// A Pending is an exchange that has begun.
type Pending struct {
	op string
	g  *Grid
	// err says why it could not begin.
	err error
	// requests has the receives and then the sends, and sizes the bytes of each receive.
	requests []ft.Request
	sizes    []int
	spent    atomic.Bool
}

func start[T any](op string, g *Grid, s []T) *Pending {
	p := &Pending{op: op, g: g, err: checkSlice(g, s)}
	if !g.valid() {
		return p
	}
	// A rank with no neighbours has no request to tell it this.
	if p.err == nil {
		p.err = g.usable()
	}
	if p.err != nil {
		p.err = g.giveUp(p.err)
		return p
	}
	p.requests, p.sizes = make([]ft.Request, 0, len(g.receives)+len(g.sends)), make([]int, 0, len(g.receives))
	g.posting.Lock()
	defer g.posting.Unlock()
	for _, t := range g.receives {
		b := datatype.Subarray(s, g.padded, t.Start, t.Size)
		p.requests = append(p.requests, g.private.Irecv(bridge.PublicBuffer(b).(ft.Buffer), t.Peer, haloTag))
		p.sizes = append(p.sizes, b.Size())
	}
	for _, t := range g.sends {
		p.requests = append(p.requests, g.private.Isend(ft.Subarray(s, g.padded, t.Start, t.Size), t.Peer, haloTag))
	}
	return p
}

// Wait returns the result of the exchange, once. The slice is then the program's again, even if ctx has ended.
func (p *Pending) Wait(ctx context.Context) error {
	switch {
	case p == nil || p.op == "":
		return wrap("grid.Wait", nil, fault.Invalid("the exchange did not come from Start"))
	case !p.g.valid():
		return wrap(p.op, nil, p.err)
	case p.spent.Swap(true):
		return wrap("grid.Wait", p.g.comm, fault.Invalid("the exchange has already been waited for"))
	case p.err != nil:
		return wrap(p.op, p.g.comm, p.err)
	}
	err := p.await(ctx)
	if err != nil {
		err = p.g.giveUp(err)
		if ctx == nil {
			ctx = context.Background()
		}
		_ = ft.WaitAll(ctx, p.requests...) // only to have the slice back: the revoke has ended them
	}
	return wrap(p.op, p.g.comm, err)
}

func (p *Pending) await(ctx context.Context) error {
	if ctx == nil {
		return fault.Invalid("the context is nil")
	}
	for i, r := range p.requests {
		status, err := r.Wait(ctx)
		if err != nil {
			return err
		}
		if i < len(p.sizes) && status.Bytes != p.sizes[i] {
			return fault.Invalid("rank %d sent %d bytes for a halo of %d: it has another type of element", status.Source, status.Bytes, p.sizes[i])
		}
	}
	return nil
}

func (g *Grid) usable() error {
	private := bridge.Comm(g.private)
	private.Engine().Lock()
	defer private.Engine().Unlock()
	return private.Gate(p2p.Collective)
}

// giveUp sees to it that nobody waits for this rank, and returns the error that a collective would.
func (g *Grid) giveUp(err error) error {
	if !ft.Recoverable(err) {
		// Either may have been freed, and then the other carries the news.
		_, _ = g.comm.Revoke(), g.private.Revoke()
		return err
	}
	c, private := bridge.Comm(g.comm), bridge.Comm(g.private)
	c.Engine().Lock()
	defer c.Engine().Unlock()
	// A failure revokes the private communicator, which is no concern of the program's.
	if failures := private.Failures(); len(failures) > 0 && !c.Revoked() {
		return fault.ProcFailed(slices.Clone(failures)...)
	}
	return err
}
