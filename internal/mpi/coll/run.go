package coll

import (
	"errors"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// run is a collective in progress.
type run struct {
	plan
	reusable
	steps      []step
	group      *Group
	prev, next *run // among the group's
	request    pml.Request
	tag        int
	memory     [areas][]byte
	needs      int  // bytes of temporary memory
	laidOut    bool // a layout serves as an area
	deferred   bool // until the budget has room for its needs

	position    int
	received    int // of the held receives
	outstanding int // sends and receives, in all rounds
	err         error

	// A step that computes may be under way, in pieces or on another goroutine.
	paused   bool
	computed int // bytes
	offload  *offload
	caller   *caller   // nil unless it may apply the operator
	onDevice *onDevice // nil unless it has a buffer on one
}

// reusable is what a run keeps in the pool.
type reusable struct {
	rounds        []round
	held          []*step // receives that express has passed and not posted
	scratchMemory []byte  // holds the scratch area
	cancel        func()
	resume        func() bool
	// queued is set while resume is among the engine's tasks, which can outlast the collective.
	queued bool
}

// round is the p2p.Listener of the messages that one wait is for.
type round struct {
	*run
	left int
}

// prepare finds the areas, and adds the steps that make those which are missing.
func (r *run) prepare(s *schedule) {
	in, flatIn := r.source.Contiguous()
	out, flatOut := r.target.Contiguous()
	r.steps, r.memory = s.steps, [areas][]byte{input: in, output: out, scratch: r.scratchMemory}
	r.needs = s.scratchSize
	if (!flatIn || !flatOut) && !r.kind.reduces() && r.onDevice == nil {
		r.laidOut, flatIn, flatOut = true, true, true
	}
	if (!flatIn || !flatOut || len(r.scratchMemory) < s.scratchSize) && (r.onDevice == nil || !r.prepareResident(s)) {
		r.steps = r.addPacking(s, flatIn, flatOut)
	}
	for range s.rounds {
		r.rounds = append(r.rounds, round{run: r})
	}
}

// addPacking packs and unpacks layouts, for an operator or a device, which take only contiguous memory.
func (r *run) addPacking(s *schedule, flatIn, flatOut bool) (steps []step) {
	in, out := place{input, 0, r.source.Size()}, place{output, 0, r.results}
	if len(r.scratchMemory) < s.scratchSize || r.isResident() {
		steps = append(steps, step{action: allocate, at: place{scratch, 0, s.scratchSize}})
	}
	if !flatIn {
		r.needs += in.size()
		steps = append(steps, step{action: allocate, at: in}, step{action: pack, at: in})
	}
	if flatOut {
		return append(steps, s.steps...)
	}
	r.needs += out.size()
	steps = append(steps, step{action: allocate, at: out})
	if r.inPlace {
		n := min(in.size(), out.size()-r.own)
		steps = append(steps, step{action: move, at: out.part(r.own, r.own+n), low: in.part(0, n)})
	}
	steps = append(steps, s.steps...)
	for round := range s.rounds {
		steps = append(steps, step{action: wait, round: round})
	}
	return append(steps, step{action: unpack, at: out})
}

func (r *run) bytes(p place) []byte { return r.memory[p.area][p.start:p.end] }

// advance carries out steps until one has to wait, or the lock has been held for long enough.
func (r *run) advance() {
	if r.onDevice != nil && r.isWorking() {
		return
	}
	if r.paused || r.offload != nil || r.deferred {
		if r.err == nil {
			return
		}
		r.stopComputing()
	}
	budget := datatype.PieceBytes
	for ; r.position < len(r.steps) && r.err == nil; r.position++ {
		switch s := &r.steps[r.position]; s.action {
		case wait:
			if r.rounds[s.round].left > 0 {
				return
			}
		case send, receive:
			if s.action == receive || r.isResident() || !r.trySend(s) {
				r.post(s)
			}
		default:
			if !r.compute(s, &budget) {
				return
			}
		}
	}
	if r.outstanding == 0 {
		r.group.finished(r)
	}
}

func (r *run) trySend(s *step) bool {
	data, flat := r.buffer(s.at).Contiguous()
	return flat && r.group.shortcut.TrySend(data, s.peer, r.tag, r.meta)
}

// post begins a send or a receive.
func (r *run) post(s *step) {
	listener := &r.rounds[s.round]
	op := p2p.Op{Rank: s.peer, Tag: r.tag, Meta: r.meta, Space: p2p.Collective, Attended: true,
		Elastic: r.elastic, Prefer: s.prefer, Listener: listener}
	listener.left++
	r.outstanding++
	if b := r.buffer(s.at); s.action == send {
		r.group.context.Isend(b, &op)
	} else {
		r.group.context.Irecv(b, &op)
	}
}

// Completed implements p2p.Listener. A failure or a revoke ends all of a run's messages by itself.
func (d *round) Completed(op p2p.Op, status p2p.Status, meta uint32, err error) {
	d.left--
	d.outstanding--
	switch {
	case d.err != nil:
	case err == nil:
		if d.elastic && d.kind == Bcast && status.Bytes < d.size {
			d.shorten(status.Bytes)
		}
	case errors.Is(err, fault.ErrTruncated):
		sizes, _ := errors.AsType[p2p.Foreign](err)
		if err = d.mismatch(op.Rank, meta, sizes); d.elastic && d.kind != Bcast && meta == d.meta {
			d.truncated = err // no other rank depends on the block
		} else {
			d.abandon(err)
		}
	default:
		d.err = err
	}
	if d.left == 0 {
		d.advance()
	}
}

// abandon revokes, so that nobody waits for this rank. A run that has failed has no such waiter.
func (r *run) abandon(err error) {
	if r.err == nil {
		r.err = err
		r.group.owner.Revoke()
	}
}

// Pool is what the collectives of one engine share. It is ready when zero.
type Pool struct {
	// idle are finished runs, with their scratch memory.
	idle []*run
	// operators has the users' functions that are running, each with the calls that wait for it, or nil.
	operators map[uintptr]*fifo.Queue[*offload]
	// bounce is where data passes from one layout to another.
	bounce []byte
}

const (
	maxIdleRuns    = 4
	maxIdleScratch = 16 << 20
)

func (p *Pool) get() *run {
	if last := len(p.idle) - 1; last >= 0 {
		r := p.idle[last]
		p.idle = p.idle[:last]
		return r
	}
	r := &run{}
	r.cancel, r.resume = func() { r.abandon(fault.ErrCanceled) }, r.nextPiece
	return r
}

func (p *Pool) put(r *run) {
	if r.onDevice != nil {
		r.onDevice.end()
	}
	if len(p.idle) < maxIdleRuns && len(r.scratchMemory) <= maxIdleScratch {
		r.rounds, r.held = r.rounds[:0], r.held[:0]
		*r = run{reusable: r.reusable}
		p.idle = append(p.idle, r)
	}
}
