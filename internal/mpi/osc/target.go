package osc

import (
	"bytes"
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// serve carries out an origin's requests, until one has to wait.
func (w *Window) serve(p *peer) {
	for p.requests.Len() > 0 && w.context.Gate(p2p.User) == nil && !w.delays(p, p.requests.Front()) {
		switch m := p.requests.Pop(); {
		case w.dynamic && !m.shape.listFollows() && !w.reaches(p, &m):
			w.refuse(p, &m, service{w, p})
		case m.shape == nil && !m.hasTransfer():
			w.execute(p, &m)
		case m.isStaged():
			w.stage(p, m)
		default:
			w.executePlaced(p, &m)
		}
	}
	// A dead rank's lock is dealt with only when the last of its writes is over.
	if !p.busy && p.grant == 0 && w.context.Failed(p.rank) {
		w.locks.failed(p.rank)
	}
}

// delays reports whether an origin's next request has to wait.
func (w *Window) delays(p *peer, next *message) bool {
	switch {
	case p.busy || w.staged != nil && w.staged.delays(next):
		return true
	case !next.isAtomic() || next.hasTransfer():
		return false
	}
	memory := next.reach(w.memory, w.elementSize)
	return (next.shape != nil || !datatype.IsWord(memory)) && !w.excludeOrigins(memory)
}

// isPlain reports a request that neither waits nor fails, and that does nothing but touch the memory and answer.
func (w *Window) isPlain(m *message) bool {
	if m.shape != nil || w.dynamic && !w.isAttached(m) {
		return false
	}
	if !m.isAtomic() {
		return m.kind == flush || m.hasRange() && !m.hasTransfer()
	}
	return w.staged == nil && datatype.IsWord(w.memory[m.offset:][:m.size]) && (m.kind == compareAndSwap || w.choose(&w.update, m.code, m.size))
}

func (w *Window) execute(p *peer, m *message) {
	memory := w.memory[m.offset:][:m.size]
	switch m.kind {
	case put:
		copy(memory, m.data)
		w.reply(p, m, nil)
	case get:
		w.reply(p, m, memory)
	case accumulate, fetchAndOp, compareAndSwap:
		if datatype.IsWord(memory) {
			w.updateWord(p, m, memory)
		} else {
			w.updateWide(p, m, memory)
		}
	case describe:
		code, region := w.share(p)
		w.sendMessage(p.rank, &message{kind: answer, id: m.id, code: code, data: region})
	case lock:
		w.locks.request(lockEntry{p.rank, m.id, Mode(min(m.code, uint64(Repair)))})
	case tryLock:
		w.locks.try(lockEntry{p.rank, m.id, Shared})
	case withdraw:
		w.locks.release(p.rank, m.code, false)
	case unlock:
		w.locks.release(p.rank, m.code, true)
		w.reply(p, m, nil)
	case flush:
		w.reply(p, m, nil)
	case post:
		p.posts++
		w.e.Fire(&w.changed)
	case complete:
		p.completes++
		w.e.Fire(&w.changed)
		w.reply(p, m, nil)
	case answer, refusal, kinds:
	}
}

// executePlaced carries out a request that has a layout, or begins one that has a transfer.
func (w *Window) executePlaced(p *peer, m *message) {
	switch memory, sound := m.place(w.memory, w.elementSize); {
	case !sound:
		w.host.Revoke()
	case m.hasTransfer():
		w.beginTransfer(p, m, memory, service{w, p})
	case m.kind == put:
		memory.Unpack(m.data, 0)
		w.reply(p, m, nil)
	case m.kind == get:
		w.reply(p, m, w.gather(memory, 0, m.size))
	case m.kind == fetchAndOp:
		found := make([]byte, m.size)
		if memory.Pack(found, 0); !m.writes() || w.applyPlaced(m.code, memory, 0, m.data) {
			w.reply(p, m, found)
		}
	case w.applyPlaced(m.code, memory, 0, m.data):
		w.reply(p, m, nil)
	}
}

// gather returns a copy of n bytes of a buffer's data, which lasts until the next request.
func (w *Window) gather(b datatype.Buffer, offset, n int) []byte {
	found := slices.Grow(w.found[:0], n)[:n]
	if b.Pack(found, offset); n <= maxInline {
		w.found = found
	}
	return found
}

// reply answers a request that has been carried out, if its origin wants what it found or an ack.
func (w *Window) reply(p *peer, m *message, found []byte) {
	switch {
	case m.fetches():
		w.sendMessage(p.rank, &message{kind: answer, acks: m.acks, id: m.id, data: found})
	case m.acks:
		w.sendMessage(p.rank, &message{kind: answer, acks: true, id: m.id})
	}
}

// updateWide carries out an atomic request once the origins are excluded. It answers last, since an origin that
// has its ack may read the memory by itself.
func (w *Window) updateWide(p *peer, m *message, memory []byte) {
	var found []byte
	if m.fetches() {
		if found = append(w.found[:0], memory...); cap(found) <= maxInline {
			w.found = found
		}
	}
	switch {
	case !m.writes():
	case m.kind != compareAndSwap:
		if !w.apply(m.code, memory, m.data) {
			return
		}
	case bytes.Equal(memory, m.data[m.size:]):
		copy(memory, m.data)
	}
	w.reply(p, m, found)
}

// updateWord carries out an atomic request on a word that origins may be updating too.
func (w *Window) updateWord(p *peer, m *message, word []byte) {
	u := &w.update
	if m.kind == compareAndSwap {
		u.Op, u.Compare = 0, datatype.LoadWord(m.data[m.size:])
	} else if !w.choose(u, m.code, m.size) {
		w.host.Revoke() // as in apply
		return
	}
	u.Operand = datatype.LoadWord(m.data[:m.size])
	u.Apply(word)
	w.noteWord(p)
	w.found = slices.Grow(w.found[:0], m.size)[:m.size]
	datatype.StoreWord(w.found, u.Old)
	w.reply(p, m, w.found)
}

// apply is atomic, because its caller holds the engine's lock and has excluded the origins.
func (w *Window) apply(operator uint64, memory, operand []byte) (applied bool) {
	r := w.reduction(operator)
	if r.Kernel == nil || len(memory)%r.Element != 0 {
		w.host.Revoke() // the origin has checked it, so the two disagree about the type
		return false
	}
	r.Kernel(memory, memory, operand)
	return true
}

// applyPlaced is apply for a buffer's data from an offset on. Short blocks are gathered, so that the kernel is not
// called for each.
func (w *Window) applyPlaced(operator uint64, b datatype.Buffer, offset int, operand []byte) (applied bool) {
	if memory, flat := b.Contiguous(); flat {
		return w.apply(operator, memory[offset:][:len(operand)], operand)
	}
	for part := range slices.Chunk(operand, w.wholeElements(operator, maxInline)) {
		found := w.gather(b, offset, len(part))
		if !w.apply(operator, found, part) {
			return false
		}
		b.Unpack(found, offset)
		offset += len(part)
	}
	return true
}

// wholeElements rounds bytes down to an operator's elements, but to no less than one.
func (w *Window) wholeElements(operator uint64, bytes int) int {
	element := max(1, w.reduction(operator).Element)
	return max(1, bytes/element) * element
}

func (w *Window) share(p *peer) (code uint64, encoded []byte) {
	if w.dynamic {
		return 0, nil
	}
	region, mapped, mayWrite := w.e.Control().Share(w.context.Member(p.rank), w.memory)
	if !mapped {
		return 0, nil
	}
	p.grant = wire.Ticket(&region)
	if code = p.grant << 1; mayWrite {
		code++
	}
	p.mayUpdate = mayWrite
	w.admit(p)
	return code, wire.AppendRegion(make([]byte, 0, wire.RegionSize), &region)
}

// service is the p2p.Listener of a large put or get at its target.
type service struct {
	w *Window
	p *peer
}

func (w *Window) beginTransfer(p *peer, m *message, memory datatype.Buffer, listener p2p.Listener) {
	p.busy, p.lent = true, true
	op := p2p.Op{Rank: p.rank, Tag: m.tag(), Attended: true, Listener: listener}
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
