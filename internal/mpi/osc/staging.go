package osc

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// staged is a large accumulate at its target. It arrives whole before any of it is applied, so that its
// origin's death leaves no part of it.
type staged struct {
	w       *Window
	p       *peer
	request message // what has yet to be applied
	arrived bool
	paused  bool // until Window.retry
}

// delays reports whether a request has to wait for this one, which is atomic although it goes in pieces.
func (s *staged) delays(m *message) bool { return m.isAtomic() && (s.arrived || m.hasTransfer()) }

func (w *Window) stage(p *peer, m message) {
	// Clearing more than this would hold the engine's lock for too long.
	const allocatedLocked = 4 << 20
	s := &staged{w: w, p: p, request: m}
	p.busy, w.staged = true, s
	if m.size > allocatedLocked {
		w.e.Control().Aside(s.allocate, s.receive)
		return
	}
	s.allocate()
	s.receive()
}

func (s *staged) allocate() { s.request.data = make([]byte, s.request.size) }

func (s *staged) receive() {
	s.w.context.Irecv(datatype.Bytes(s.request.data), &p2p.Op{Rank: s.p.rank, Tag: s.request.tag(), Attended: true, Listener: s})
}

// Completed need not keep an error: after any that can occur, nothing more is served for that origin.
func (s *staged) Completed(_ p2p.Op, _ p2p.Status, _ uint32, err error) {
	s.arrived = err == nil
	s.apply()
}

func (s *staged) apply() {
	if s.paused = false; s.applyPiece() {
		s.w.e.Control().InPieces(s.applyPiece)
	}
}

func (s *staged) applyPiece() (more bool) {
	w, m := s.w, &s.request
	if s.arrived && !w.freed && w.e.Err() == nil {
		if s.paused = !w.excludeOrigins(w.memory[m.offset:][:len(m.data)]); s.paused {
			return false
		}
		n := min(len(m.data), max(1, datatype.PieceBytes/w.elementSize)*w.elementSize)
		w.apply(m.code, w.memory[m.offset:][:n], m.data[:n])
		if m.offset, m.data = m.offset+n, m.data[n:]; len(m.data) > 0 {
			return true
		}
	}
	w.staged = nil
	// The others go first, or one origin could keep the turn.
	for _, other := range w.peers {
		if other != s.p {
			w.serve(other)
		}
	}
	w.resume(s.p)
	return false
}

// awaitApplied keeps a target that leaves an epoch with an error from seeing part of an accumulate.
func (w *Window) awaitApplied(ctx context.Context) {
	if s := w.staged; s != nil && s.arrived {
		// The caller has its result already.
		_ = w.e.Await(ctx, func() bool { return w.staged != s || w.e.Err() != nil }, &w.changed, w.context.Changed())
	}
}
