package ft

import "github.com/muster-ft/muster/internal/mpi/osc"

// A Layout says where in a target's window an operation's elements are, as MPI's target datatype does.
// It counts the window's elements from the operation's offset, and its gaps are never touched. Make it
// once: it never changes, and serves any number of operations and windows at a time. Bad arguments make
// the operation fail with [ErrInvalid]. The zero Layout is empty.
type Layout struct{ l *osc.Layout }

// StridedLayout is count blocks of block elements that start stride elements apart.
func StridedLayout(count, block, stride int) Layout {
	return Layout{osc.Strided(count, block, stride)}
}

// IndexedLayout is lengths[i] elements from offsets[i], for each i in order. It keeps neither slice.
// There may be 4,194,304 separate blocks, which may overlap only in a layout that is read.
func IndexedLayout(offsets, lengths []int) Layout { return Layout{osc.Indexed(offsets, lengths)} }

var emptyLayout osc.Layout

func (l Layout) get() *osc.Layout {
	if l.l == nil {
		return &emptyLayout
	}
	return l.l
}

// PutLayout is one Put to the blocks of a layout, which has as many elements as b.
func (w *Window) PutLayout(b Buffer, target, offset int, layout Layout) error {
	return w.begin("PutLayout", func() error { return w.w.PutLayout(b.b, target, offset, layout.get()) })
}

// GetLayout is one Get from the blocks of a layout, which has as many elements as b.
func (w *Window) GetLayout(b Buffer, target, offset int, layout Layout) error {
	return w.begin("GetLayout", func() error { return w.w.GetLayout(b.b, target, offset, layout.get()) })
}

// AccumulateLayout is one Accumulate into the blocks of a layout, which has as many elements as b. It
// is atomic over all of them.
func (w *Window) AccumulateLayout(b Buffer, target, offset int, layout Layout, op Op) error {
	return w.begin("AccumulateLayout", func() error { return w.w.AccumulateLayout(b.b, target, offset, layout.get(), op.op) })
}
