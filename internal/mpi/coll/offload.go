package coll

import (
	"sync"
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/fifo"
)

// offload is a step that runs on a goroutine of its own or on the caller's, without the engine's lock. Its
// collective may end meanwhile, so it reaches the collective's memory through copy alone.
type offload struct {
	mu  sync.Mutex
	run *run // nil once withdrawn; it changes under both locks

	out, low, high []byte // of an operator
	err            error
}

func (e *offload) withdraw() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.run = nil
}

// copy reports false if the offload has been withdrawn.
func (e *offload) copy(dst, src []byte) bool {
	for done := 0; done < len(src); {
		e.mu.Lock()
		if e.run == nil {
			e.mu.Unlock()
			return false
		}
		done += datatype.Copy(dst[done:], src[done:min(len(src), done+datatype.PieceBytes)])
		e.mu.Unlock()
	}
	return true
}

// finish lets the collective go on, if it is still waiting.
func (e *offload) finish() {
	if r := e.run; r != nil {
		r.offload = nil
		r.position++
		if e.err != nil {
			r.abandon(e.err)
		}
		r.advance()
	}
}

// allocateAside is for memory that takes long to clear.
func (r *run) allocateAside(at place) {
	var memory []byte
	e := &offload{run: r}
	r.offload = e
	r.group.work.Aside(func() { memory = make([]byte, at.size()) }, func() {
		if e.run != nil {
			r.keep(at.area, memory)
		}
		e.finish()
	})
}

// applyAside has a user's operator do a step. Its function takes its calls in turn, since it may have state.
func (r *run) applyAside(s *step) {
	r.offload = &offload{run: r, out: r.bytes(s.at), low: r.bytes(s.low), high: r.bytes(s.high)}
	pool := r.group.pool
	if queue, busy := pool.operators[r.custom.Function]; busy {
		if queue == nil {
			queue = &fifo.Queue[*offload]{}
			pool.operators[r.custom.Function] = queue
		}
		queue.Push(r.offload)
		return
	}
	if pool.operators == nil {
		pool.operators = map[uintptr]*fifo.Queue[*offload]{}
	}
	pool.operators[r.custom.Function] = nil
	r.offload.begin()
}

// begin starts an offload whose turn with its operator has come.
func (e *offload) begin() {
	op, g := e.run.custom, e.run.group
	if c := e.run.caller; c != nil && !c.gone && (op.OnCaller || op.Pace.Brief(len(e.out))) {
		c.offload = e
		e.run.request.Wake()
		return
	}
	g.work.Aside(func() { e.apply(op, true) }, func() {
		g.pool.nextTurn(op)
		e.finish()
	})
}

func (p *Pool) nextTurn(op *datatype.Custom) {
	for queue := p.operators[op.Function]; queue != nil && queue.Len() > 0; {
		if e := queue.Pop(); e.run != nil {
			e.begin()
			return
		}
	}
	delete(p.operators, op.Function)
}

var (
	operands = sync.Pool{New: func() any { return new([2 * datatype.PieceBytes]byte) }}

	errGoexit = fault.Invalid("the operator ended its goroutine")
)

// apply gives an operator copies of the operands, a piece at a time.
func (e *offload) apply(op *datatype.Custom, timed bool) {
	e.err = errGoexit
	defer func() {
		if cause := recover(); cause != nil {
			e.err = fault.Invalid("the operator panicked: %v", cause)
		}
	}()
	element := op.ElementSize()
	piece := min(max(1, datatype.PieceBytes/element)*element, len(e.out))
	var memory []byte
	if piece > 4<<10 && piece <= datatype.PieceBytes {
		pooled := operands.Get().(*[2 * datatype.PieceBytes]byte)
		defer operands.Put(pooled)
		memory = pooled[:]
	} else {
		memory = make([]byte, 2*piece)
	}
	for done := 0; done < len(e.out); done += piece {
		n := min(piece, len(e.out)-done)
		in, inout := memory[:n], memory[piece:][:n]
		if !e.copy(in, e.low[done:][:n]) || !e.copy(inout, e.high[done:][:n]) {
			break
		}
		if timed {
			start := time.Now()
			op.Apply(in, inout)
			op.Pace.Record(n, time.Since(start))
		} else {
			op.Apply(in, inout)
		}
		e.copy(e.out[done:], inout)
	}
	e.err = nil
}
