package osc

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
)

// The express paths are small operations on mapped memory, where the general path's checks would cost several
// times the work. Each does just what the general one would, or else reports false and leaves that to it.
// Unlike the rest of the package, the exported ones are called without the engine's lock.
//
// They serve only a target that is settled: the window is usable, an epoch gives access to the target, it is not
// known to have failed, and no operation on it is outstanding. The general path settles a target, and whatever
// ends one of those conditions unsettles it.

// settle follows the checks of an operation on a buffer, and reports whether the target is settled.
func (w *Window) settle(p *peer, b *datatype.Buffer) bool {
	if p.mapped.Mapping == nil || p.issued > p.flushed {
		return false
	}
	if p.element != b.Type() {
		p.element = b.Type()
		p.update.SetType(p.element)
	}
	if w.settled[p.rank].Load() == nil {
		w.settled[p.rank].Store(p)
	}
	return true
}

func (w *Window) unsettle(rank int) {
	if w.settled[rank].Load() != nil {
		w.settled[rank].Store(nil)
	}
}

func (w *Window) unsettleAll() {
	for rank := range w.peers {
		w.unsettle(rank)
	}
}

// Closing follows the start of the job's Close.
func (w *Window) Closing() { w.unsettleAll() }

// described takes a target's answer to describe.
func (w *Window) described(p *peer, m *message) {
	p.writable = wire.DecodeRegion(&p.region, m.data) == nil && m.code&1 != 0
	wire.SetTicket(&p.region, m.code>>1)
	if wire.IsMapped(&p.region) {
		p.mapped = w.e.Control().Map(w.context.Member(p.rank), &p.region, p.extent.Bytes)
	}
}

// IsSettled reports that a Flush would do nothing and succeed.
func (w *Window) IsSettled(target int) bool {
	return uint(target) < uint(len(w.settled)) && w.settled[target].Load() != nil
}

// place checks an operation on a settled target. It returns the buffer's bytes, and where they are in the window.
func (p *peer) place(b datatype.Buffer, offset int) (data []byte, at int, ok bool) {
	data, ok = b.Holding(p.element)
	at = offset * p.extent.Element
	return data, at, ok && uint(offset) < uint(p.length) && uint(len(data)-1) < uint(min(maxInline, p.extent.Bytes-at))
}

// pollEvery is how many express operations go between polls. A program that spins on a word may be waiting for a
// rank that needs an answer from this one, and may leave no thread to the background goroutine.
const pollEvery = 1 << 12

// noteExpress follows each operation that needed no message, and may let go of the lock.
func (w *Window) noteExpress() {
	w.fenceUsed = w.fenced
	if w.expressed++; w.expressed%pollEvery == 0 {
		w.e.Poll()
	}
}

// PutExpress is the fast path of Put.
func (w *Window) PutExpress(b datatype.Buffer, target, offset int) (done bool) {
	if !w.IsSettled(target) {
		return false
	}
	w.e.Lock()
	if p := w.settled[target].Load(); p != nil && p.writable {
		data, at, ok := p.place(b, offset)
		if done = ok && p.mapped.Write(data, at); done {
			p.mapped.Puts.Count(len(data))
			w.noteExpress()
		}
	}
	w.e.Unlock()
	return done
}

// GetExpress is the fast path of Get.
func (w *Window) GetExpress(b datatype.Buffer, target, offset int) (done bool) {
	if !w.IsSettled(target) {
		return false
	}
	w.e.Lock()
	if p := w.settled[target].Load(); p != nil {
		data, at, ok := p.place(b, offset)
		if done = ok && p.mapped.Read(data, at); done {
			p.mapped.Gets.Count(len(data))
			w.noteExpress()
		}
	}
	w.e.Unlock()
	return done
}

// AccumulateExpress is the fast path of Accumulate. op is zero for an operator that is not built in.
func (w *Window) AccumulateExpress(b datatype.Buffer, target, offset int, op datatype.Op) (done bool) {
	if !w.IsSettled(target) {
		return false
	}
	w.e.Lock()
	if p := w.settled[target].Load(); p != nil && p.update.Takes(op) {
		operand, at, ok := p.place(b, offset)
		done = ok && w.updateMapped(p, op, at, operand, nil, nil)
	}
	w.e.Unlock()
	return done
}

// FetchAndOpExpress is the fast path of FetchAndOp.
func (w *Window) FetchAndOpExpress(b, result datatype.Buffer, target, offset int, op datatype.Op) (done bool) {
	if !w.IsSettled(target) {
		return false
	}
	w.e.Lock()
	if p := w.settled[target].Load(); p != nil && p.update.Takes(op) {
		operand, at, ok := p.place(b, offset)
		old, _ := result.Holding(p.element)
		done = ok && len(old) == len(operand) && w.updateMapped(p, op, at, operand, nil, old)
	}
	w.e.Unlock()
	return done
}

// CompareAndSwapExpress is the fast path of CompareAndSwap.
func (w *Window) CompareAndSwapExpress(b, compare, result datatype.Buffer, target, offset int) (done bool) {
	if !w.IsSettled(target) {
		return false
	}
	w.e.Lock()
	if p := w.settled[target].Load(); p != nil {
		operand, at, ok := p.place(b, offset)
		expected, _ := compare.Holding(p.element)
		old, _ := result.Holding(p.element)
		done = ok && len(old) == len(operand) && len(expected) == len(operand) && w.updateMapped(p, 0, at, operand, expected, old)
	}
	w.e.Unlock()
	return done
}

// updateMapped does an atomic operation that has been checked, on a settled target, if it is on one word and the
// target allows it. compare and result may be nil.
func (w *Window) updateMapped(p *peer, op datatype.Op, at int, operand, compare, result []byte) bool {
	if len(operand) != 8 && len(operand) != 4 {
		return false
	}
	u := &p.update
	if u.Op, u.Operand = op, datatype.LoadWord(operand); compare != nil {
		u.Compare = datatype.LoadWord(compare)
	}
	if !p.mapped.Update(u, at, len(operand)) {
		return false
	}
	if result != nil {
		datatype.StoreWord(result, u.Old)
	}
	p.mapped.Puts.Count(len(operand))
	w.noteExpress()
	return true
}
