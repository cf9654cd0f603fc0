package osc

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
)

// Untyped is what a window of bytes needs when each operation brings its own types, as MPI's do. It is the same at
// every rank.
type Untyped struct {
	// Reductions has at most a thousand, of which some may be missing.
	Reductions []Reduction
	// Dynamic goes with the memory of AddressSpace.
	Dynamic bool
}

// Reduction is an operator on one kind of element.
type Reduction struct {
	Kernel  datatype.Kernel
	Element int // in packed bytes
	// AddsIntegers says that the processor's own addition does the same.
	AddsIntegers bool
}

// Operator is that of an atomic on an untyped window. The values are on the wire, where a datatype.Op is itself.
type Operator uint16

// The operators. The Reduction at an index is FirstReduction plus that.
const (
	Replace = Operator(datatype.Overwrite) + iota
	NoOp
	FirstReduction
)

// reduction returns what an operator from the wire does here, which has no Kernel if it is unknown.
func (w *Window) reduction(operator uint64) Reduction {
	if operator <= uint64(Replace) {
		kernel, _ := datatype.Op(operator).Kernel(w.element)
		return Reduction{Kernel: kernel, Element: w.elementSize}
	}
	if i := operator - uint64(FirstReduction); i < uint64(len(w.reductions)) {
		return w.reductions[i]
	}
	return Reduction{}
}

// choose gives an update its operator, and reports whether that can be applied to so many bytes.
func (w *Window) choose(u *datatype.Update, operator uint64, size int) bool {
	if operator <= uint64(Replace) {
		u.Op = datatype.Op(operator)
		return u.Takes(u.Op)
	}
	r, integer := w.reduction(operator), 0
	if r.AddsIntegers {
		integer = r.Element
	}
	u.SetKernel(r.Kernel, integer)
	return r.Kernel != nil && size%r.Element == 0
}

// Place is where an operation's bytes lie in an untyped window: the first so many of a shape around an offset.
type Place struct {
	Target, Offset int
	Shape          datatype.Shape
	// Element is what an atomic must not be cut within, and otherwise 1.
	Element int
}

// A cut bounds the requests that an operation is divided into.
type cut struct{ bytes, blocks int }

// longCut keeps the making of a list short enough for the engine's lock, and fetchCut keeps a request in one message.
var longCut, fetchCut = cut{farthest, 1 << 16}, cut{maxFetch, maxInline / maxListed}

// piece returns the next packed bytes from start on: how many they are, their offset, and their layout if they have gaps.
func (at *Place) piece(start, end int, most cut) (size, offset int, l *Layout) {
	size = min(end-start, most.bytes/at.Element*at.Element)
	if block, stride, even := at.Shape.Pitch(); even {
		offset = at.Offset + at.Shape.Lowest() + start/block*stride + start%block
		switch {
		case size <= block-start%block:
			return size, offset, nil
		case start%block == 0 && size >= block && block%at.Element == 0:
			return size / block * block, offset, Strided(size/block, block, stride)
		}
	}
	var offsets, lengths []int
	found, lowest := 0, farthest
	for first, length := range at.Shape.Blocks(start) {
		// A new element begins only where there is room for its blocks, of which a pair has two.
		if len(offsets) >= most.blocks-2 {
			size = min(size, (found+at.Element-1)/at.Element*at.Element)
		}
		if length = min(length, size-found); length == 0 {
			break
		}
		offsets, lengths = append(offsets, first), append(lengths, length)
		found, lowest = found+length, min(lowest, first)
	}
	for i := range offsets {
		offsets[i] -= lowest
	}
	if l = Indexed(offsets, lengths); l.count == 1 {
		l = nil
	}
	return size, at.Offset + lowest, l
}

// divide issues the requests of an operation on so many bytes, in order.
func (w *Window) divide(at *Place, size int, most cut, issue func(start, end, offset int, l *Layout) error) error {
	if size == 0 {
		return issue(0, 0, 0, nil) // for its checks
	}
	if size > at.Shape.Size() {
		return fault.Invalid("the buffer has %d bytes, and their place %d", size, at.Shape.Size())
	}
	for start := 0; ; {
		n, offset, l := at.piece(start, size, most)
		if err := issue(start, start+n, offset, l); err != nil || start+n == size {
			return err
		}
		start += n
		// Others get their turn.
		w.e.Unlock()
		w.e.Lock()
	}
}

func (w *Window) issueAt(k kind, op Operator, b datatype.Buffer, at *Place) error {
	return w.divide(at, b.Size(), longCut, func(start, end, offset int, l *Layout) error {
		m, part := message{kind: k, code: uint64(op)}, b.Part(start, end)
		if l == nil {
			return w.issueRMA(&m, &part, at.Target, offset)
		}
		return w.issueLayout(&m, &part, at.Target, offset, l)
	})
}

// PutAt begins a write to an untyped window.
func (w *Window) PutAt(b datatype.Buffer, at *Place) error { return w.issueAt(put, 0, b, at) }

// GetAt begins a read of an untyped window.
func (w *Window) GetAt(b datatype.Buffer, at *Place) error { return w.issueAt(get, 0, b, at) }

// AccumulateAt begins an update of an untyped window, which is atomic in each of its requests.
func (w *Window) AccumulateAt(b datatype.Buffer, at *Place, op Operator) error {
	return w.issueAt(accumulate, op, b, at)
}

// zeroWord is never written.
var zeroWord [8]byte

// FetchAndOpAt is an AccumulateAt that also reads what was there. With NoOp it ignores b.
func (w *Window) FetchAndOpAt(b, result datatype.Buffer, at *Place, op Operator) error {
	return w.divide(at, result.Size(), fetchCut, func(start, end, offset int, l *Layout) error {
		m, found := message{kind: fetchAndOp, code: uint64(op)}, result.Part(start, end)
		var operands []datatype.Buffer
		switch n := end - start; {
		case op != NoOp:
			operands = []datatype.Buffer{b.Part(start, end)}
		case l == nil && (n == 4 || n == 8):
			// That changes nothing either, and the processor can do it.
			zero := datatype.Bytes(zeroWord[:n])
			return w.CompareAndSwap(zero, zero, found, at.Target, offset)
		}
		if l != nil {
			if err := l.check(&m, &found); err != nil {
				return err
			}
			m.shape = &l.shape
		}
		return w.fetch(&m, found, at.Target, offset, operands...)
	})
}
