package osc

import (
	"cmp"
	"math"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
)

// Layout places an operation's elements in its target's window, counting from the operation's offset. It never
// changes, so requests refer to it without a copy. The zero Layout is empty.
type Layout struct {
	shape
	elements int
	blocks   []block // nil if it is strided
	overlaps bool
	err      error
}

// block is a run of elements, at least one.
type block struct{ offset, length int }

func (b block) end() int { return b.offset + b.length }

func (b block) bounds() (start, end int) { return b.offset, b.end() }

// maxBlocks bounds what a list of blocks can make its target allocate.
const maxBlocks = 1 << 22

func invalidLayout(format string, args ...any) *Layout {
	return &Layout{err: fault.Invalid(format, args...)}
}

// Strided is count blocks of length elements that start stride elements apart.
func Strided(count, length, stride int) *Layout {
	switch {
	case count < 0 || length < 0 || stride < 0:
		return invalidLayout("StridedLayout(count %d, block %d, stride %d): none may be negative", count, length, stride)
	case count == 0 || length == 0:
		return &Layout{}
	case count > 1 && stride < length:
		return invalidLayout("StridedLayout: stride %d is less than block %d", stride, length)
	case count > 1 && count-1 > (math.MaxInt-length)/stride:
		return invalidLayout("StridedLayout(count %d, block %d, stride %d) is larger than any window", count, length, stride)
	case count == 1 || stride == length:
		count, length, stride = 1, count*length, count*length
	}
	return &Layout{shape: shape{span: (count-1)*stride + length, count: count, length: length, stride: stride}, elements: count * length}
}

// Indexed is lengths[i] elements from offsets[i], for each i in order. It keeps neither slice.
func Indexed(offsets, lengths []int) *Layout {
	if len(offsets) != len(lengths) {
		return invalidLayout("IndexedLayout: %d offsets but %d lengths", len(offsets), len(lengths))
	}
	l := &Layout{blocks: make([]block, 0, min(len(offsets), maxBlocks))}
	for i, offset := range offsets {
		b, last := block{offset, lengths[i]}, len(l.blocks)-1
		switch {
		case b.offset < 0 || b.length < 0:
			return invalidLayout("IndexedLayout: block %d (offset %d, length %d): neither may be negative", i, b.offset, b.length)
		case b.length > math.MaxInt-max(b.offset, l.elements):
			return invalidLayout("IndexedLayout: block %d (offset %d, length %d) makes it larger than any window", i, b.offset, b.length)
		case b.length == 0:
			continue
		case last >= 0 && l.blocks[last].end() == b.offset:
			l.blocks[last].length += b.length
		case len(l.blocks) == maxBlocks:
			return invalidLayout("IndexedLayout: there are more than %d separate blocks", maxBlocks)
		default:
			l.blocks = append(l.blocks, b)
		}
		l.elements, l.span = l.elements+b.length, max(l.span, b.end())
	}
	l.list, l.overlaps = encodeList(l.blocks), datatype.BlocksOverlap(l.blocks, block.bounds)
	l.count, l.listSize = len(l.blocks), len(l.list)
	return l
}

func (l *Layout) block(i int) block {
	if l.blocks == nil {
		return block{i * l.stride, l.length}
	}
	return l.blocks[i]
}

// check says why an operation on a buffer cannot have this layout, whatever its target.
func (l *Layout) check(m *message, b *datatype.Buffer) error {
	switch err := cmp.Or(b.Err(), l.err); {
	case err != nil:
		return err
	case l.overlaps && m.writes():
		return fault.Invalid("IndexedLayout: the blocks overlap, so they can be read but not written")
	case b.Size()/b.ElementSize() != l.elements:
		return fault.Invalid("the buffer has %d elements, and the layout %d", b.Size()/b.ElementSize(), l.elements)
	}
	return nil
}

// PutLayout begins a write to the blocks of a layout.
func (w *Window) PutLayout(b datatype.Buffer, target, offset int, l *Layout) error {
	return w.issueLayout(&message{kind: put}, &b, target, offset, l)
}

// GetLayout begins a read of the blocks of a layout.
func (w *Window) GetLayout(b datatype.Buffer, target, offset int, l *Layout) error {
	if err := b.WriteErr(); err != nil {
		return err
	}
	return w.issueLayout(&message{kind: get}, &b, target, offset, l)
}

// AccumulateLayout begins one atomic update of all the blocks of a layout.
func (w *Window) AccumulateLayout(b datatype.Buffer, target, offset int, l *Layout, op datatype.Operator) error {
	if err := checkOperator(b, op); err != nil {
		return err
	}
	return w.issueLayout(&message{kind: accumulate, code: uint64(op.Builtin)}, &b, target, offset, l)
}

func (w *Window) issueLayout(m *message, b *datatype.Buffer, target, offset int, l *Layout) error {
	if err := l.check(m, b); err != nil {
		return err
	}
	m.shape = &l.shape
	p, err := w.checkOp(m, b, target, offset)
	switch {
	case p == nil:
	case l.count == 1:
		m.shape = nil
		return w.issueRMA(m, b, target, offset+l.block(0).offset)
	case m.kind != accumulate:
		p, err = w.directLayout(p, m, b, offset, l)
	}
	if p != nil {
		w.issue(p, m, *b)
	}
	return err
}
