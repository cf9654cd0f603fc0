package coll

import (
	"slices"

	"github.com/muster-ft/muster/internal/datatype"
	"github.com/muster-ft/muster/internal/p2p"
	"github.com/muster-ft/muster/pml"
)

// Communicator is what a Group needs of its owner.
type Communicator interface {
	// Revoke is called when this rank will not play its part in a collective.
	Revoke()
	Site() Site
}

// Group runs the collectives of one communicator. Its caller holds the engine's lock.
type Group struct {
	context *pml.Context
	owner   Communicator
	pool    *Pool
	next    uint64
	running []*run   // oldest first
	recent  []cached // the latest first
}

type cached struct {
	shape
	*schedule
}

const maxCached = 16

// NewGroup returns the Group of a context.
func NewGroup(c *pml.Context, owner Communicator, pool *Pool) *Group {
	return &Group{context: c, owner: owner, pool: pool}
}

// Next returns the sequence number of the collective that Start would begin.
func (g *Group) Next() uint64 { return g.next }

func tagOf(sequence uint64) int { return int(sequence & p2p.MaxTag) }

// Start begins a collective. Every error, of its arguments too, is the request's result.
func (g *Group) Start(call *Call) pml.Request {
	c := g.context
	op := p2p.Op{Name: call.Name, Rank: p2p.ProcNull, Space: p2p.Collective}
	if err := c.Usable(); err != nil {
		return c.Refuse(&op, err)
	}
	r := g.pool.get()
	r.rank, r.ranks = c.Rank(), c.Size()
	err := r.check(call)
	if err != nil {
		g.owner.Revoke()
	} else {
		err = c.Gate(p2p.Collective)
	}
	if err != nil {
		g.pool.put(r)
		return c.Refuse(&op, err)
	}
	op.OnCancel = r.cancel
	request := c.Orchestrate(&op)
	r.group, r.request, r.tag = g, request, tagOf(g.next)
	g.next++
	if g.running = append(g.running, r); len(g.running) == 1 {
		c.ExpectCollective(r.signature.meta())
	}
	r.prepare(g.scheduleFor(&r.plan))
	r.advance()
	return request
}

// scheduleFor writes a schedule only for a shape that it has not seen lately.
func (g *Group) scheduleFor(p *plan) *schedule {
	for i := range g.recent {
		if g.recent[i].shape == p.shape {
			return g.recent[i].schedule
		}
	}
	s := p.write(view{rank: p.rank, ranks: p.ranks}, g.owner.Site())
	if !p.kind.varies() {
		g.recent = slices.Insert(g.recent[:min(len(g.recent), maxCached-1)], 0, cached{p.shape, s})
	}
	return s
}

func (g *Group) finished(r *run) {
	g.running = slices.DeleteFunc(g.running, func(other *run) bool { return other == r })
	if len(g.running) == 0 {
		g.context.CollectivesDone(uint32(tagOf(g.next)))
	} else {
		g.context.CollectivesDone(uint32(g.running[0].tag))
		g.context.ExpectCollective(g.running[0].signature.meta())
	}
	r.request.Complete(r.err)
	g.pool.put(r)
}

// Mismatched handles a message that shows another rank to be in a different collective.
func (g *Group) Mismatched() {
	if len(g.running) > 0 {
		g.running[0].abandon(errMismatch)
	}
	g.owner.Revoke()
}

// Uses reports whether an unfinished collective has a buffer in memory.
func (g *Group) Uses(memory []byte) bool {
	return slices.ContainsFunc(g.running, func(r *run) bool {
		return datatype.Overlap(r.source.Extent(), memory) || datatype.Overlap(r.target.Extent(), memory)
	})
}
