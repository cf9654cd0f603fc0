package osc

import (
	"context"
	"sync"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// allocatedLocked is the most that can be cleared without holding the engine's lock for too long.
const allocatedLocked = 4 << 20

// spareOperands has buffers of up to allocatedLocked bytes. A rank's heap is small, so a new one for each accumulate
// would start a collection every few.
var spareOperands = sync.Pool{New: func() any { return new([]byte) }}

// staged is a request for which its target keeps a large copy. An accumulate's operand arrives whole before any of it
// is applied, so that its origin's death leaves no part of it. A long list arrives whole, and is checked, before any
// data moves.
type staged struct {
	w       *Window
	p       *peer
	request message
	memory  datatype.Buffer // that it is about
	spare   *[]byte         // of spareOperands, which gets the operand's buffer at the end
	then    func()          // follows the transfer that is under way, if that succeeds
	arrived bool            // an accumulate's operand
	applied int             // bytes of that
	paused  bool            // until Window.retry
}

// delays reports whether a request has to wait for this one, which as an accumulate is atomic although it goes in pieces.
func (s *staged) delays(m *message) bool { return m.isAtomic() && s.arrived || m.isStaged() }

func (w *Window) stage(p *peer, m message) {
	s, memory := &staged{w: w, p: p, request: m}, w.memory
	p.busy, w.staged = true, s
	var sound bool
	place := func() { s.memory, sound = s.request.place(memory, w.elementSize) }
	if !m.shape.listFollows() {
		place()
		s.moveData(sound)
		return
	}
	s.receive(&s.request.shape.list, m.shape.listSize, func() {
		// The check may have to sort the list.
		w.e.Control().Aside(place, func() { s.moveData(sound) })
	})
}

// receive fills a buffer with the origin's next transfer, and first replaces one that is too small.
func (s *staged) receive(buffer *[]byte, size int, then func()) {
	s.then = then
	allocate := func() { *buffer = make([]byte, size) }
	post := func() {
		s.w.context.Irecv(datatype.Bytes(*buffer), &p2p.Op{Rank: s.p.rank, Tag: s.request.outwardTag(), Attended: true, Listener: s})
	}
	if size > allocatedLocked {
		s.w.e.Control().Aside(allocate, post)
		return
	}
	if size > cap(*buffer) {
		allocate()
	}
	*buffer = (*buffer)[:size]
	post()
}

// moveData follows the check of the layout, during which the window may have ended.
func (s *staged) moveData(sound bool) {
	switch w, m := s.w, &s.request; {
	case w.syncErr() != nil:
		s.end()
	case !sound:
		w.host.Revoke()
		s.end()
	case w.dynamic && !w.reaches(s.p, m):
		s.then = s.end
		w.refuse(s.p, m, s)
	case m.kind == accumulate:
		if m.size <= allocatedLocked {
			s.spare = spareOperands.Get().(*[]byte)
			m.data = *s.spare
		}
		s.receive(&m.data, m.size, func() {
			s.arrived = true
			s.apply()
		})
	default:
		s.then = s.end
		w.beginTransfer(s.p, m, s.memory, s)
	}
}

// Completed need not keep an error: after any that can occur, nothing more is served for that origin.
func (s *staged) Completed(_ p2p.Op, _ p2p.Status, _ uint32, err error) {
	if err != nil {
		s.end()
		return
	}
	s.then()
}

func (s *staged) apply() {
	if s.paused = false; s.applyPiece() {
		s.w.e.Control().InPieces(s.applyPiece)
	}
}

func (s *staged) applyPiece() (more bool) {
	if w, m := s.w, &s.request; !w.freed && w.e.Err() == nil {
		if s.paused = !w.excludeOrigins(m.reach(w.memory, w.elementSize)); s.paused {
			return false
		}
		n := min(m.size-s.applied, w.wholeElements(m.code, s.memory.Piece()))
		w.applyPlaced(m.code, s.memory, s.applied, m.data[s.applied:][:n])
		if s.applied += n; s.applied < m.size {
			return true
		}
	}
	s.end()
	return false
}

func (s *staged) end() {
	w := s.w
	w.staged = nil
	if s.spare != nil {
		*s.spare = s.request.data
		spareOperands.Put(s.spare)
	}
	// The others go first, or one origin could keep the turn.
	for _, other := range w.peers {
		if other != s.p {
			w.serve(other)
		}
	}
	w.resume(s.p)
}

// awaitApplied keeps a target that leaves an epoch with an error from seeing part of an accumulate.
func (w *Window) awaitApplied(ctx context.Context) {
	if s := w.staged; s != nil && s.arrived {
		// The caller has its result already.
		_ = w.e.Await(ctx, func() bool { return w.staged != s || w.e.Err() != nil }, &w.changed, w.context.Changed())
	}
}
