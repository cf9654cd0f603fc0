package coll

import (
	"errors"
	"slices"

	"github.com/muster-ft/muster/internal/datatype"
	"github.com/muster-ft/muster/internal/fault"
	"github.com/muster-ft/muster/pml"
)

// Group runs the collectives of one communicator. Its caller holds the engine's lock.
type Group struct {
	context *pml.Context
	pool    *Pool
	revoke  func()
	next    uint64
	running []*run // oldest first
}

// NewGroup returns a Group that calls revoke when this rank will not play its part in a collective.
func NewGroup(c *pml.Context, pool *Pool, revoke func()) *Group {
	return &Group{context: c, pool: pool, revoke: revoke}
}

// Pool keeps finished runs, with their schedules' and scratch memory. It is ready when zero.
type Pool struct{ idle []*run }

const (
	maxIdleRuns    = 4
	maxIdleScratch = 16 << 20
)

// run is a collective in progress, and the pml.Listener of its messages.
type run struct {
	plan
	group   *Group
	request pml.Request
	cancel  func()
	tag     int
	memory  [areas][]byte
	spare   []byte // holds the scratch area
	packed  bool   // the output area is a copy, to be unpacked into target

	position    int
	outstanding int // sends and receives
	owed        int // their bytes
	err         error
}

var errMismatch = fault.Invalid("the ranks are not in the same collective: its kind, root, size, type or operator differs")

// Next returns the sequence number of the collective that Start would begin.
func (g *Group) Next() uint64 { return g.next }

func tagOf(sequence uint64) int { return int(sequence & pml.MaxTag) }

// Start begins a collective. Every error, of its arguments too, is the request's result.
func (g *Group) Start(call *Call) pml.Request {
	c := g.context
	op := pml.Op{Name: call.Name, Rank: pml.ProcNull, Space: pml.Collective}
	if err := c.Usable(); err != nil {
		return c.Refuse(&op, err)
	}
	r := g.pool.get()
	r.rank, r.ranks = c.Rank(), c.Size()
	err := r.build(call)
	if err != nil {
		g.revoke()
	} else {
		err = c.Gate(pml.Collective)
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
	r.wait()
	r.prepare()
	r.advance()
	return request
}

// prepare finds the areas. A layout is packed, because a schedule cuts its buffers at any element.
func (r *run) prepare() {
	in, flat := r.source.Contiguous()
	if !flat {
		in = make([]byte, r.source.Size())
		r.source.Pack(in, 0)
	}
	out, flat := r.target.Contiguous()
	if r.packed = !flat; r.packed {
		out = make([]byte, r.results)
		if r.inPlace {
			copy(out[r.own.start:], in)
		}
	}
	r.spare = slices.Grow(r.spare, r.scratchSize)
	r.memory = [areas][]byte{input: in, output: out, scratch: r.spare[:r.scratchSize]}
}

func (r *run) bytes(p place) []byte { return r.memory[p.area][p.start:p.end] }

// advance carries out steps until one has to wait.
func (r *run) advance() {
	c := r.group.context
	for ; r.position < len(r.steps) && r.err == nil; r.position++ {
		switch s := &r.steps[r.position]; s.action {
		case wait:
			if r.outstanding > 0 {
				return
			}
		case combine:
			r.kernel(r.bytes(s.at), r.bytes(s.low), r.bytes(s.high))
		case move:
			copy(r.bytes(s.at), r.bytes(s.low))
		case send, receive:
			op := pml.Op{Rank: s.peer, Tag: r.tag, Meta: r.signature.meta(), Space: pml.Collective, Attended: true, Listener: r}
			r.outstanding++
			r.owed += s.at.size()
			if b := datatype.Bytes(r.bytes(s.at)); s.action == send {
				c.Isend(b, &op)
			} else {
				c.Irecv(b, &op)
			}
		}
	}
	if r.outstanding == 0 {
		r.finish()
	}
}

// Completed implements pml.Listener. A failure or a revoke ends all of a run's messages by itself.
func (r *run) Completed(_ pml.Op, status pml.Status, meta uint32, err error) {
	r.outstanding--
	r.owed -= status.Bytes
	switch {
	case errors.Is(err, fault.ErrTruncated), err == nil && (meta != r.signature.meta() || r.outstanding == 0 && r.owed != 0):
		r.abandon(errMismatch)
	case r.err == nil:
		r.err = err
	}
	if r.outstanding == 0 {
		r.advance()
	}
}

// abandon revokes, so that nobody waits for this rank. A run that has failed has no such waiter.
func (r *run) abandon(err error) {
	if r.err == nil {
		r.err = err
		r.group.revoke()
	}
}

// Mismatched handles a message that shows another rank to be in a different collective.
func (g *Group) Mismatched() {
	if len(g.running) > 0 {
		g.running[0].abandon(errMismatch)
	}
	g.revoke()
}

func (r *run) finish() {
	g := r.group
	if r.packed && r.err == nil {
		r.target.Unpack(r.memory[output], 0)
	}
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

// Uses reports whether an unfinished collective has a buffer in memory.
func (g *Group) Uses(memory []byte) bool {
	return slices.ContainsFunc(g.running, func(r *run) bool {
		return datatype.Overlap(r.source.Extent(), memory) || datatype.Overlap(r.target.Extent(), memory)
	})
}

func (p *Pool) get() *run {
	if last := len(p.idle) - 1; last >= 0 {
		r := p.idle[last]
		p.idle = p.idle[:last]
		return r
	}
	r := &run{}
	r.cancel = func() { r.abandon(fault.ErrCanceled) }
	return r
}

func (p *Pool) put(r *run) {
	if len(p.idle) < maxIdleRuns && cap(r.spare) <= maxIdleScratch {
		*r = run{plan: plan{schedule: schedule{steps: r.steps[:0]}}, cancel: r.cancel, spare: r.spare}
		p.idle = append(p.idle, r)
	}
}
