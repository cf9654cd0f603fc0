package osc

import (
	"bytes"

	"github.com/muster-ft/muster/internal/datatype"
	"github.com/muster-ft/muster/internal/p2p"
	"github.com/muster-ft/muster/internal/wire"
)

// serve carries out an origin's requests, until one has to wait.
func (w *Window) serve(p *peer) {
	for !p.busy && p.requests.Len() > 0 && w.context.Gate(p2p.User) == nil {
		if next := p.requests.Front(); next.kind == accumulate && next.hasTransfer() && w.staging {
			return
		}
		if m := p.requests.Pop(); m.hasTransfer() {
			w.beginTransfer(p, m)
		} else {
			w.carryOut(p, &m)
		}
	}
	// A dead rank's lock is dealt with only when the last of its writes is over.
	if !p.busy && !p.sharing && w.context.Failed(p.rank) {
		w.locks.failed(p.rank)
	}
}

func (w *Window) carryOut(p *peer, m *message) {
	memory := w.memory[m.offset:][:m.size]
	reply := func(code uint64, data []byte) {
		w.tell(p.rank, &message{kind: answer, id: m.id, code: code, data: data})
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
		w.apply(m, m.data)
	case compareAndSwap:
		if reply(0, memory); bytes.Equal(memory, m.data[m.size:]) {
			copy(memory, m.data)
		}
	case describe:
		reply(w.share(p))
	case lock:
		w.locks.request(claim{p.rank, m.id, Mode(min(m.code, uint64(Repair)))})
	case withdraw:
		w.locks.release(p.rank, m.code, false)
	case unlock:
		w.locks.release(p.rank, m.code, true)
		reply(settled, nil)
	case flush:
		reply(settled, nil)
	case post:
		p.posts++
		w.e.Fire(&w.changed)
	case complete:
		p.completes++
		w.e.Fire(&w.changed)
		reply(settled, nil)
	case answer, kinds:
	}
}

// apply is atomic, because only the holder of the engine's lock ever does it.
func (w *Window) apply(m *message, operand []byte) {
	kernel, err := datatype.Op(min(m.code, uint64(datatype.Overwrite))).Kernel(w.element)
	if err != nil {
		w.host.Revoke() // the origin has checked it, so the two disagree about the type
		return
	}
	memory := w.memory[m.offset:][:m.size]
	kernel(memory, memory, operand)
}

func (w *Window) share(p *peer) (writable uint64, encoded []byte) {
	region, mapped, mayWrite := w.e.Control().Share(w.context.Member(p.rank), w.memory)
	if p.sharing = mapped; !mapped {
		return 0, nil
	}
	if mayWrite {
		writable = 1
	}
	var body [wire.RegionSize]byte
	region.Encode(&body)
	return writable, body[:]
}

// service is the p2p.Listener of a large operation at its target.
type service struct {
	w       *Window
	p       *peer
	request message
}

func (w *Window) beginTransfer(p *peer, m message) {
	p.busy = true
	memory := w.memory[m.offset:][:m.size]
	if m.kind == accumulate {
		w.staging, m.data = true, make([]byte, m.size)
		memory = m.data
	}
	op := p2p.Op{Rank: p.rank, Tag: m.tag(), Attended: true, Listener: &service{w, p, m}}
	if m.kind == get {
		w.context.Isend(datatype.Bytes(memory), &op)
	} else {
		w.context.Irecv(datatype.Bytes(memory), &op)
	}
}

// Completed need not keep an error: after any that can occur, nothing more is served for that origin.
func (s *service) Completed(_ p2p.Op, _ p2p.Status, _ uint32, err error) {
	w := s.w
	s.p.busy = false
	w.e.Fire(&w.changed)
	if s.request.kind == accumulate {
		if w.staging = false; err == nil {
			w.apply(&s.request, s.request.data)
		}
		// The others go first, or one origin could keep the turn.
		for _, other := range w.peers {
			if other != s.p {
				w.serve(other)
			}
		}
	}
	w.serve(s.p)
	w.ConvictDepartedHolders()
}
