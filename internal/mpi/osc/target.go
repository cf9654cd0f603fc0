package osc

import (
	"bytes"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// serve carries out an origin's requests, until one has to wait.
func (w *Window) serve(p *peer) {
	for p.requests.Len() > 0 && !w.delays(p, p.requests.Front()) && w.context.Gate(p2p.User) == nil {
		switch m := p.requests.Pop(); {
		case !m.hasTransfer():
			w.execute(p, &m)
		case m.kind == accumulate:
			w.stage(p, m)
		default:
			w.beginTransfer(p, &m)
		}
	}
	// A dead rank's lock is dealt with only when the last of its writes is over.
	if !p.busy && p.grant == 0 && w.context.Failed(p.rank) {
		w.locks.failed(p.rank)
	}
}

// delays reports whether an origin's next request has to wait.
func (w *Window) delays(p *peer, next *message) bool {
	return p.busy || w.staged != nil && w.staged.delays(next)
}

func (w *Window) execute(p *peer, m *message) {
	memory := w.memory[m.offset:][:m.size]
	reply := func(code uint64, data []byte) {
		w.sendMessage(p.rank, &message{kind: answer, id: m.id, code: code, data: data})
	}
	switch m.kind {
	case put:
		copy(memory, m.data)
	case get:
		reply(0, memory)
	case fetchAndOp:
		reply(0, memory)
		fallthrough
	case accumulate:
		w.apply(m.code, memory, m.data)
	case compareAndSwap:
		if reply(0, memory); bytes.Equal(memory, m.data[m.size:]) {
			copy(memory, m.data)
		}
	case describe:
		reply(w.share(p))
	case lock:
		w.locks.request(lockEntry{p.rank, m.id, Mode(min(m.code, uint64(Repair)))})
	case withdraw:
		w.locks.release(p.rank, m.code, false)
	case unlock:
		w.locks.release(p.rank, m.code, true)
		reply(flushAck, nil)
	case flush:
		reply(flushAck, nil)
	case post:
		p.posts++
		w.e.Fire(&w.changed)
	case complete:
		p.completes++
		w.e.Fire(&w.changed)
		reply(flushAck, nil)
	case answer, kinds:
	}
}

// apply is atomic, because only the holder of the engine's lock ever does it.
func (w *Window) apply(operator uint64, memory, operand []byte) {
	kernel, err := datatype.Op(min(operator, uint64(datatype.Overwrite))).Kernel(w.element)
	if err != nil {
		w.host.Revoke() // the origin has checked it, so the two disagree about the type
		return
	}
	kernel(memory, memory, operand)
}

func (w *Window) share(p *peer) (code uint64, encoded []byte) {
	region, mapped, mayWrite := w.e.Control().Share(w.context.Member(p.rank), w.memory)
	if !mapped {
		return 0, nil
	}
	p.grant = wire.Ticket(&region)
	if code = p.grant << 1; mayWrite {
		code++
	}
	return code, wire.AppendRegion(make([]byte, 0, wire.RegionSize), &region)
}

// service is the p2p.Listener of a large put or get at its target.
type service struct {
	w *Window
	p *peer
}

func (w *Window) beginTransfer(p *peer, m *message) {
	p.busy, p.lent = true, true
	memory := datatype.Bytes(w.memory[m.offset:][:m.size])
	op := p2p.Op{Rank: p.rank, Tag: m.tag(), Attended: true, Listener: service{w, p}}
	if m.kind == get {
		w.context.Isend(memory, &op)
	} else {
		w.context.Irecv(memory, &op)
	}
}

// Completed need not keep an error: after any that can occur, nothing more is served for that origin.
func (s service) Completed(p2p.Op, p2p.Status, uint32, error) { s.w.resume(s.p) }

// resume follows the end of a large request.
func (w *Window) resume(p *peer) {
	p.busy, p.lent = false, false
	w.e.Fire(&w.changed)
	w.serve(p)
	w.ConvictDepartedHolders()
}
