package coll

import "github.com/muster-ft/muster/internal/base/datatype"

// The steps that involve no peer can be of any length, so they hold the engine's lock for a piece at a time.
// What cannot be cut, which is a user's operator or a large allocation, is an offload.

// compute reports whether it has finished a step within a budget of bytes. If not, it has arranged to go on.
func (r *run) compute(s *step, budget *int) bool {
	size := s.at.size()
	switch {
	case s.action == allocate && r.isResident(): // reside has found the area
		return true
	case r.onDevice != nil && r.computeOnDevice(s):
		return false
	case size == 0:
		return true
	case s.action == combine && r.custom != nil:
		r.applyAside(s)
		return false
	case s.action == allocate && s.at.area == scratch && r.reuseScratch(size):
		return true
	case s.action == allocate && size > datatype.PieceBytes:
		r.allocateAside(s.at)
		return false
	}
	for r.computed < size {
		if *budget <= 0 {
			r.pause()
			return false
		}
		n, cost := r.piece(s, r.computed)
		r.computed += n
		*budget -= cost
	}
	r.computed = 0
	return true
}

// piece does n more bytes of a step. Their cost is in bytes of contiguous memory.
func (r *run) piece(s *step, from int) (n, cost int) {
	most := datatype.PieceBytes
	n = min(s.at.size()-from, most)
	switch s.action {
	case combine:
		if n == most && r.builtin == 0 {
			n -= n % r.element
		} else if n == most {
			n = r.source.Type().WholeNumbers(n)
		}
		r.kernel(r.bytes(s.at)[from:][:n], r.bytes(s.low)[from:][:n], r.bytes(s.high)[from:][:n])
		return n, n
	case move:
		if r.laidOut {
			return r.moveLaidOut(s, from)
		}
		return copy(r.bytes(s.at)[from:][:n], r.bytes(s.low)[from:]), n
	case allocate:
		r.keep(s.at.area, make([]byte, n))
		return n, n
	case pack:
		most = r.source.Piece()
		n = min(n, most)
		r.source.Pack(r.bytes(s.at)[from:][:n], from)
	default:
		most = r.target.Piece()
		n = min(n, most)
		r.target.Unpack(r.bytes(s.at)[from:][:n], from)
	}
	return n, n * (datatype.PieceBytes / most)
}

func (r *run) keep(a area, memory []byte) {
	r.memory[a] = memory
	if a == scratch {
		r.scratchMemory = memory
	}
}

// reuseScratch takes the scratch memory of an idle run. Those that were deferred would otherwise each leave garbage.
func (r *run) reuseScratch(size int) bool {
	p := r.group.pool
	last := len(p.idle) - 1
	if last < 0 || len(p.idle[last].scratchMemory) < size {
		return false
	}
	r.keep(scratch, p.idle[last].scratchMemory)
	p.idle[last], p.idle = nil, p.idle[:last]
	return true
}

func (r *run) pause() {
	r.paused = true
	if !r.queued {
		r.queued = true
		r.group.work.InPieces(r.resume)
	}
}

func (r *run) nextPiece() (more bool) {
	if r.paused {
		r.paused = false
		r.advance()
	}
	r.queued = r.paused
	return r.queued
}

// stopComputing ends the step that is under way. Nothing touches its memory afterwards.
func (r *run) stopComputing() {
	r.paused = false
	if r.offload != nil {
		r.offload.withdraw()
		r.offload = nil
	}
}
