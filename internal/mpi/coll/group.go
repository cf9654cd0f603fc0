package coll

import (
	"cmp"
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml"
)

// Communicator is what a Group needs of its owner.
type Communicator interface {
	// Revoke is called when this rank will not play its part in a collective.
	Revoke()
	// Site returns it as SeenBy this rank.
	Site() Site
	Engine() *pml.Engine
}

// Group runs the collectives of one communicator. Its caller holds the engine's lock.
type Group struct {
	context  *pml.Context
	owner    Communicator
	work     wiring.Work
	shortcut wiring.Shortcut
	pool     *Pool
	next     uint64
	mixed    bool // the Site's, once a collective has begun
	// oldest and newest are the ends of a list of the unfinished runs.
	oldest, newest *run
	recent         []cached // the latest first
	memoryBudget
}

type cached struct {
	shape
	*schedule
}

const maxCached = 16

// NewGroup returns the Group of a context.
func NewGroup(c *pml.Context, owner Communicator, pool *Pool) *Group {
	g := &Group{context: c, owner: owner, work: owner.Engine().Control().(wiring.Work), pool: pool}
	g.shortcut = g.work.Observe(c.ID(), g)
	return g
}

// Next returns the sequence number of the collective that Start would begin.
func (g *Group) Next() uint64 { return g.next }

func tagOf(sequence uint64) int { return int(sequence & p2p.MaxTag) }

// Start begins a collective. Every error, of its arguments too, is the request's result.
func (g *Group) Start(call *Call) pml.Request { return g.start(call, nil, false) }

// start returns the zero Request for a collective that has succeeded by express.
func (g *Group) start(call *Call, waiting *caller, express bool) pml.Request {
	c := g.context
	if err := c.Usable(); err != nil {
		return c.Refuse(call.op(nil), err)
	}
	r := g.pool.get()
	if g.next == 0 {
		g.mixed = g.owner.Site().Mixed
	}
	r.rank, r.ranks, r.mixed = c.Rank(), c.Size(), g.mixed
	var err error
	if call.Send.OnDevice() || call.Recv.OnDevice() || !call.Loose && datatype.Entangled(call.Send, call.Recv) {
		err = g.checkUnlocked(r, call)
	} else {
		err = r.check(call)
	}
	if err != nil {
		g.owner.Revoke()
	} else {
		err = c.Gate(p2p.Collective)
	}
	if err != nil {
		g.pool.put(r)
		return c.Refuse(call.op(nil), err)
	}
	r.group, r.tag, r.caller = g, tagOf(g.next), waiting
	g.next++
	r.prepare(g.scheduleFor(&r.plan))
	if express && g.oldest == nil && r.onDevice == nil && r.needs < negligible && r.truncated == nil && r.express() {
		c.CollectivesDone(uint32(tagOf(g.next)))
		g.pool.put(r)
		g.owner.Engine().Flush()
		return pml.Request{}
	}
	request := c.Orchestrate(call.op(r.cancel))
	r.request = request
	r.prev = g.newest
	if r.prev != nil {
		r.prev.next = r
	} else {
		g.oldest = r
		c.ExpectCollective(r.meta)
	}
	g.newest = r
	if r.needs >= negligible {
		g.reserve(r)
	}
	r.postHeld()
	r.advance()
	return request
}

func (c *Call) op(cancel func()) *p2p.Op {
	return &p2p.Op{Name: c.Name, Rank: p2p.ProcNull, Space: p2p.Collective, Listener: c.Listener, OnCancel: cancel}
}

// checkUnlocked is for buffers that may have to be compared block by block, and for those that need a device's driver.
func (g *Group) checkUnlocked(r *run, call *Call) error {
	e := g.owner.Engine()
	e.Unlock()
	err := r.check(call)
	if err == nil {
		err = r.beginOnDevice()
	}
	e.Lock()
	return g.work.LeaveIfLost(err)
}

// scheduleFor writes a schedule only for a shape that it has not seen lately.
func (g *Group) scheduleFor(p *plan) *schedule {
	for i := range g.recent {
		if g.recent[i].shape == p.shape {
			return g.recent[i].schedule
		}
	}
	s := p.write(view{rank: p.rank, ranks: p.ranks}, g.owner.Site())
	if !p.kind.varies() && p.boundary == 0 {
		g.recent = slices.Insert(g.recent[:min(len(g.recent), maxCached-1)], 0, cached{p.shape, s})
	}
	return s
}

func (g *Group) finished(r *run) {
	if r.needs >= negligible || g.deferred == r {
		g.release(r)
	}
	if r.prev != nil {
		r.prev.next = r.next
	} else {
		g.oldest = r.next
	}
	if r.next != nil {
		r.next.prev = r.prev
	} else {
		g.newest = r.prev
	}
	if g.oldest == nil {
		g.context.CollectivesDone(uint32(tagOf(g.next)))
	} else {
		g.context.CollectivesDone(uint32(g.oldest.tag))
		g.context.ExpectCollective(g.oldest.meta)
	}
	r.request.Complete(cmp.Or(r.err, r.truncated))
	g.pool.put(r)
}

// Interrupted implements wiring.Collectives.
func (g *Group) Interrupted(cause error) {
	for r := g.oldest; r != nil; {
		next := r.next
		r.err = cmp.Or(r.err, cause)
		r.advance()
		r = next
	}
}

// Contradicted implements wiring.Collectives.
func (g *Group) Contradicted(tag, rank int, meta uint32) {
	if r := g.oldest; r != nil && r.tag == tag && r.meta != meta {
		r.abandon(r.mismatch(rank, meta, p2p.Foreign{}))
	}
}

// Mismatched handles a message that shows another rank to be in a different collective.
func (g *Group) Mismatched() {
	if g.oldest != nil {
		g.oldest.abandon(errMismatch)
	}
	g.owner.Revoke()
}

// Uses reports whether an unfinished collective has a buffer in memory.
func (g *Group) Uses(memory []byte) bool {
	for r := g.oldest; r != nil; r = r.next {
		if r.source.Touches(memory) || r.target.Touches(memory) {
			return true
		}
	}
	return false
}
