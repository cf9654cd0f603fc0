package osc

import (
	"cmp"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// sameType compares by name and size, as there is nothing else that two processes share.
func (w *Window) sameType(b *datatype.Buffer, e Extent) bool {
	if b.Type() != w.checked {
		own, _ := ExtentOf(*b) // a layout is welcome here
		w.checked, w.checkedID = b.Type(), own.Type
	}
	return w.checkedID == e.Type && b.ElementSize() == e.Element
}

// hostErr says why a buffer cannot serve a window.
func hostErr(b datatype.Buffer) error {
	if b.OnDevice() {
		return fault.Invalid("a window takes no buffer in device memory")
	}
	return b.Err()
}

// checkOp checks an operation, and fills in its range. It returns no peer if there is nothing to do. A
// failure or a revoke is for the call that ends the epoch to report.
func (w *Window) checkOp(m *message, b *datatype.Buffer, target, offset int) (*peer, error) {
	if err := cmp.Or(w.beginErr(), hostErr(*b)); err != nil || target == p2p.ProcNull {
		return nil, err
	}
	if err := w.checkRank("target", target); err != nil {
		return nil, err
	}
	p := w.peer(target)
	switch e, length := p.extent, p.length; {
	case b.Size() > 0 && e.Bytes > 0 && !w.sameType(b, e):
		return nil, fault.Invalid("the window of rank %d does not hold elements of type %v", target, b.Type())
	case m.shape != nil && (offset < 0 || m.shape.span > length-offset):
		return nil, fault.Invalid("a layout that spans %d elements from offset %d is outside the %d of rank %d's window", m.shape.span, offset, length, target)
	case m.shape == nil && (offset < 0 || offset > length || b.Size() > e.Bytes-offset*e.Element):
		return nil, fault.Invalid("%d elements at offset %d are outside the %d of rank %d's window", b.Size()/b.ElementSize(), offset, length, target)
	case w.context.Revoked():
		return nil, nil
	case !w.mayAccess(p):
		return nil, errNoEpoch(target)
	case b.Size() == 0:
		return nil, nil
	}
	w.fenceUsed = w.fenced
	m.offset, m.size = offset*p.extent.Element, b.Size()
	if w.context.Failed(target) {
		w.nextID++
		p.issued = w.nextID
		return nil, nil
	}
	return p, nil
}

// issueRMA issues a put, a get or an accumulate.
func (w *Window) issueRMA(m *message, b *datatype.Buffer, target, offset int) error {
	p, err := w.checkOp(m, b, target, offset)
	switch {
	case p == nil:
	case m.kind != accumulate:
		w.settle(p, b)
		p, err = w.direct(p, m, b, offset)
	case w.settle(p, b) && w.choose(&p.update, m.code, m.size) && w.updateMapped(p, p.update.Op, m.offset, flatBytes(*b), nil, nil):
		p = nil
	}
	if p != nil {
		w.issue(p, m, *b)
	}
	return err
}

// flatBytes returns nil for a buffer with gaps.
func flatBytes(b datatype.Buffer) []byte {
	data, _ := b.Contiguous()
	return data
}

// directPiece is the most that is copied in one hold of the engine's lock.
const directPiece = 4 << 20

// direct does a put or a get on mapped memory, unless that could overtake an earlier operation. It
// returns the peer if the operation still has to be issued.
func (w *Window) direct(p *peer, m *message, b *datatype.Buffer, offset int) (*peer, error) {
	data, flat := b.Contiguous()
	if !flat || !wire.IsMapped(&p.region) || m.kind == put && !p.writable || p.issued > p.flushed {
		return p, nil
	}
	for at := m.offset; ; at += directPiece {
		piece := data[:min(len(data), directPiece)]
		if !w.e.Control().Access(w.context.Member(p.rank), m.kind == put, piece, &p.region, at) {
			return p, nil
		}
		if data = data[len(piece):]; len(data) == 0 {
			return nil, nil
		}
		// Others get their turn, and may end the epoch.
		w.e.Unlock()
		w.e.Lock()
		if still, err := w.checkOp(m, b, p.rank, offset); still == nil {
			return nil, err
		}
	}
}

// Put begins a write.
func (w *Window) Put(b datatype.Buffer, target, offset int) error {
	return w.issueRMA(&message{kind: put}, &b, target, offset)
}

// Get begins a read.
func (w *Window) Get(b datatype.Buffer, target, offset int) error {
	if err := b.WriteErr(); err != nil {
		return err
	}
	return w.issueRMA(&message{kind: get}, &b, target, offset)
}

func checkOperator(b datatype.Buffer, op datatype.Operator) error {
	if op.Custom != nil {
		return fault.Invalid("a window takes only built-in operators, since the target has no other")
	}
	if err := b.Err(); err != nil {
		return err
	}
	_, err := op.Builtin.Kernel(b.Type())
	return err
}

// Accumulate begins an atomic update.
func (w *Window) Accumulate(b datatype.Buffer, target, offset int, op datatype.Operator) error {
	if err := checkOperator(b, op); err != nil {
		return err
	}
	return w.issueRMA(&message{kind: accumulate, code: uint64(op.Builtin)}, &b, target, offset)
}

// FetchAndOp begins an atomic update that also reads what was there.
func (w *Window) FetchAndOp(b, result datatype.Buffer, target, offset int, op datatype.Operator) error {
	if err := checkOperator(b, op); err != nil {
		return err
	}
	return w.fetch(&message{kind: fetchAndOp, code: uint64(op.Builtin)}, result, target, offset, b)
}

// CompareAndSwap begins an atomic write on a condition, and reads what was there.
func (w *Window) CompareAndSwap(b, compare, result datatype.Buffer, target, offset int) error {
	return w.fetch(&message{kind: compareAndSwap}, result, target, offset, b, compare)
}

// maxFetch bounds operands that always travel with their header.
const maxFetch = 1 << 20

func (w *Window) fetch(m *message, result datatype.Buffer, target, offset int, operands ...datatype.Buffer) error {
	for _, b := range operands {
		switch err := cmp.Or(hostErr(b), result.WriteErr()); {
		case err != nil:
			return err
		case b.Type() != result.Type() || b.Size() != result.Size():
			return fault.Invalid("an operand has %d bytes of %v, and the result %d of %v", b.Size(), b.Type(), result.Size(), result.Type())
		case b.Size() > maxFetch:
			return fault.Invalid("an operand has %d bytes, and may have %d", b.Size(), maxFetch)
		}
	}
	p, err := w.checkOp(m, &result, target, offset)
	if p != nil && !w.fetchMapped(p, m, &result, operands) {
		w.issue(p, m, result, operands...)
	}
	return err
}

// fetchMapped reports whether it has done an atomic operation without a message.
func (w *Window) fetchMapped(p *peer, m *message, result *datatype.Buffer, operands []datatype.Buffer) bool {
	if p.update.Op = 0; m.shape != nil || !w.settle(p, result) || m.kind == fetchAndOp && !w.choose(&p.update, m.code, m.size) {
		return false
	}
	// The last operand counts only in a CompareAndSwap, which has the zero Op.
	old, last := flatBytes(*result), flatBytes(operands[len(operands)-1])
	return old != nil && last != nil && w.updateMapped(p, p.update.Op, m.offset, flatBytes(operands[0]), last, old)
}
