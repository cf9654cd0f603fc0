package osc

import (
	"cmp"
	"slices"

	"github.com/muster-ft/muster/internal/datatype"
	"github.com/muster-ft/muster/internal/fault"
	"github.com/muster-ft/muster/internal/p2p"
)

// call is a request that waits for its answer or its transfer.
type call struct {
	kind     kind
	result   datatype.Buffer
	transfer bool
	code     uint64
	answered bool
}

// lends reports that the call has one of the user's buffers.
func (c *call) lends() bool { return c.transfer || c.result.Size() > 0 }

func (p *peer) hasTransfer(upTo uint64) bool {
	for id, c := range p.calls {
		if c.transfer && id <= upTo {
			return true
		}
	}
	return false
}

// request sends a message, and keeps c for its answer or transfer unless c is nil.
func (w *Window) request(p *peer, m *message, c *call) {
	w.nextID++
	if m.id = w.nextID; c != nil {
		c.kind, p.calls[m.id] = m.kind, c
	}
	w.tell(p.rank, m)
}

func (w *Window) answered(p *peer, m *message) {
	c := p.calls[m.id]
	switch {
	case c == nil && m.code == settled:
		p.flushed = m.id
		w.e.Fire(&w.changed)
		return
	case c == nil || c.transfer:
		return
	case c.kind == describe:
		p.writable = p.region.Decode(m.data) == nil && m.code != 0
	case len(m.data) != c.result.Size():
		w.host.Revoke()
		return
	}
	c.result.Unpack(m.data[:c.result.Size()], 0)
	c.code, c.answered = m.code, true
	delete(p.calls, m.id)
	w.e.Fire(&w.changed)
}

// introduce asks a target once whether its memory can be mapped. If the window could not be made
// there, this is also what gets it revoked.
func (w *Window) introduce(p *peer) {
	if !p.described {
		p.described = true
		w.request(p, &message{kind: describe}, &call{})
	}
}

// sameType compares by name and size, as there is nothing else that two processes share.
func (w *Window) sameType(b datatype.Buffer, e Extent) bool {
	if b.Type() != w.checked {
		own, _ := ExtentOf(b) // a layout is welcome here
		w.checked, w.checkedID = b.Type(), own.Type
	}
	return w.checkedID == e.Type && b.ElementSize() == e.Element
}

// aim checks an operation, and fills in its range. It returns no peer if there is nothing to do. A
// failure or a revoke is for the call that ends the epoch to report.
func (w *Window) aim(m *message, b datatype.Buffer, target, offset int) (*peer, error) {
	if err := cmp.Or(w.admit(), b.Err()); err != nil || target == p2p.ProcNull {
		return nil, err
	}
	if err := w.checkRank("target", target); err != nil {
		return nil, err
	}
	e, p := w.extents[target], w.peer(target)
	switch length := e.Bytes / e.Element; {
	case b.Size() > 0 && e.Bytes > 0 && !w.sameType(b, e):
		return nil, fault.Invalid("the window of rank %d does not hold elements of type %v", target, b.Type())
	case offset < 0 || offset > length || b.Size() > e.Bytes-offset*e.Element:
		return nil, fault.Invalid("%d elements at offset %d are outside the %d of rank %d's window", b.Size()/b.ElementSize(), offset, length, target)
	case w.context.Revoked():
		return nil, nil
	case !w.mayAccess(p):
		return nil, errNoEpoch(target)
	case b.Size() == 0:
		return nil, nil
	}
	w.fenceUsed = w.fenced
	m.offset, m.size = offset*e.Element, b.Size()
	if w.context.Failed(target) {
		w.nextID++
		p.issued = w.nextID
		return nil, nil
	}
	return p, nil
}

// direct does a put or a get on mapped memory, unless that could overtake an earlier operation.
func (w *Window) direct(p *peer, m *message, b datatype.Buffer) bool {
	data, flat := b.Contiguous()
	return flat && p.region.Segment != 0 && (m.kind == get || p.writable) && p.issued <= p.flushed &&
		w.e.Control().Access(w.context.Member(p.rank), m.kind == put, data, p.region, m.offset)
}

func (w *Window) issue(p *peer, m *message, c *call) {
	w.introduce(p)
	w.request(p, m, c)
	p.issued = m.id
}

// transfer is the p2p.Listener of a large operation at its origin.
type transfer struct {
	w  *Window
	p  *peer
	id uint64
}

// Completed need not keep an error: each that can occur shows in the context too.
func (t transfer) Completed(p2p.Op, p2p.Status, uint32, error) {
	delete(t.p.calls, t.id)
	t.w.e.Fire(&t.w.changed)
}

func packed(buffers ...datatype.Buffer) []byte {
	if data, flat := buffers[0].Contiguous(); flat && len(buffers) == 1 {
		return data
	}
	var data []byte
	for _, b := range buffers {
		at := len(data)
		data = slices.Grow(data, b.Size())[:at+b.Size()]
		b.Pack(data[at:], 0)
	}
	return data
}

// carry issues a put, a get or an accumulate: with its data if that is small, and else beside it.
func (w *Window) carry(m *message, b datatype.Buffer, target, offset int) error {
	p, err := w.aim(m, b, target, offset)
	switch {
	case p == nil, m.kind != accumulate && w.direct(p, m, b):
	case m.hasTransfer():
		w.issue(p, m, &call{transfer: true})
		op := p2p.Op{Rank: target, Tag: m.tag(), Attended: true, Listener: transfer{w, p, m.id}}
		if m.kind == get {
			w.context.Irecv(b, &op)
		} else {
			w.context.Isend(b, &op)
		}
	case m.kind == get:
		w.issue(p, m, &call{result: b})
	default:
		m.data = packed(b)
		w.issue(p, m, nil)
	}
	return err
}

// Put begins a write.
func (w *Window) Put(b datatype.Buffer, target, offset int) error {
	return w.carry(&message{kind: put}, b, target, offset)
}

// Get begins a read.
func (w *Window) Get(b datatype.Buffer, target, offset int) error {
	if err := b.WriteErr(); err != nil {
		return err
	}
	return w.carry(&message{kind: get}, b, target, offset)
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
	return w.carry(&message{kind: accumulate, code: uint64(op.Builtin)}, b, target, offset)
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
		switch err := cmp.Or(b.Err(), result.WriteErr()); {
		case err != nil:
			return err
		case b.Type() != result.Type() || b.Size() != result.Size():
			return fault.Invalid("an operand has %d bytes of %v, and the result %d of %v", b.Size(), b.Type(), result.Size(), result.Type())
		case b.Size() > maxFetch:
			return fault.Invalid("an operand has %d bytes, and may have %d", b.Size(), maxFetch)
		}
	}
	p, err := w.aim(m, result, target, offset)
	if p != nil {
		m.data = packed(operands...)
		w.issue(p, m, &call{result: result})
	}
	return err
}
