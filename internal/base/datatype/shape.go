package datatype

import (
	"math"
	"math/bits"
	"sync"

	"github.com/muster-ft/muster/internal/base/fault"
)

// A Shape places bytes around an origin, in an order. Shapes nest to any depth, never change, and share what they
// are made of, so one takes memory for its description and not for its blocks. The zero Shape is empty.
type Shape struct {
	tree *node // nil for one block
	size int
	low  int // the lowest byte's distance from the origin
	err  error
}

// node is a repeat or a list, of two or more children. Its offsets count from its lowest byte. A nil child is a block.
type node struct {
	size, span    int
	blocks, depth int

	// A repeat has count children of block bytes, stride apart, of which the first is at first.
	pitch
	count, first int
	child        *node

	// A list has a run for each child. children is nil if all are blocks.
	runs     []run
	children []*node

	// apart is set if it is plain that no two blocks share memory.
	apart    bool
	searched sync.Once
	overlaps bool
}

// farthest bounds sizes and distances, so that sums of two cannot overflow.
const farthest = math.MaxInt / 2

var errHugeShape = fault.Invalid("the shape is larger than any memory")

// Block is count elements of size bytes at the origin.
func Block(count, size int) Shape {
	bytes, ok := times(count, size)
	switch {
	case count < 0 || size < 0:
		return Shape{err: fault.Invalid("a block of a shape has the negative length %d", min(count, size))}
	case !ok:
		return Shape{err: errHugeShape}
	}
	return Shape{size: bytes}
}

// times reports whether a*b is within farthest of zero.
func times(a, b int) (int, bool) {
	high, low := bits.Mul(uint(max(a, -a)), uint(max(b, -b)))
	return a * b, high == 0 && low <= farthest
}

func (s Shape) span() int {
	if s.tree == nil {
		return s.size
	}
	return s.tree.span
}

// at returns s with its lowest byte at low, if that is within reach.
func (s Shape) at(low int) Shape {
	if low < -farthest || s.span() > farthest || low > farthest-s.span() {
		return Shape{err: errHugeShape}
	}
	s.low = low
	return s
}

// Shift moves s by distance units of so many bytes.
func (s Shape) Shift(distance, unit int) Shape {
	bytes, ok := times(distance, unit)
	switch {
	case s.size == 0:
		return s
	case !ok:
		return Shape{err: errHugeShape}
	}
	return s.at(s.low + bytes)
}

// Repeat is count copies of s, each stride units of so many bytes after the last. The stride may be zero or negative.
func (s Shape) Repeat(count, stride, unit int) Shape {
	switch {
	case s.err != nil || count == 1:
		return s
	case count < 0:
		return Shape{err: fault.Invalid("a shape is repeated %d times", count)}
	case count == 0 || s.size == 0:
		return Shape{}
	}
	stride, strideFits := times(stride, unit)
	size, sizeFits := times(count, s.size)
	reach, reachFits := times(count-1, stride)
	if !strideFits || !sizeFits || !reachFits {
		return Shape{err: errHugeShape}
	}
	if s.tree == nil && stride == s.size {
		return Shape{size: size}.at(s.low)
	}
	n := &node{size: size, span: s.span() + max(reach, -reach), count: count, pitch: pitch{s.size, stride}, child: s.tree,
		blocks: count * s.tree.countBlocks(), apart: s.tree.plainlyApart() && max(stride, -stride) >= s.span()}
	if inner := s.tree; inner != nil && inner.runs == nil && stride%inner.count == 0 && stride/inner.count == inner.stride {
		// The copies go on at the pace of the inner repeat.
		n.count, n.pitch, n.child, n.apart = count*inner.count, inner.pitch, inner.child, inner.apart
	}
	n.first, n.depth = max(0, -(n.count-1)*n.stride), n.child.height()+1
	return Shape{tree: n, size: size}.at(s.low + min(0, reach))
}

func (n *node) countBlocks() int {
	if n == nil {
		return 1
	}
	return n.blocks
}

func (n *node) height() int {
	if n == nil {
		return 0
	}
	return n.depth
}

func (n *node) plainlyApart() bool { return n == nil || n.apart }

// shortList is how many blocks a node may have for its parent to take them over, or to move them by columns.
const shortList = 16

// Join is the shapes member(0) to member(count-1) in order, around one origin.
func Join(count int, member func(i int) Shape) Shape {
	// Growing a long list would be one long copy.
	list := &node{runs: make([]run, 0, count)}
	for i := range count {
		switch s := member(i); {
		case s.err != nil:
			return s
		case s.size > farthest-list.size:
			return Shape{err: errHugeShape}
		case s.tree != nil && count <= shortList && s.tree.isShort():
			for i := range s.tree.blocks {
				block := s.tree.member(i)
				list.add(nil, s.low+block.low, block.size)
			}
		case s.size > 0:
			list.add(s.tree, s.low, s.size)
		}
	}
	if len(list.runs) == 0 {
		return Shape{}
	}
	if stride, ok := list.regular(); ok {
		return list.member(0).Repeat(len(list.runs), stride, 1)
	}
	return list.finish()
}

// add appends a child to a list whose offsets still count from the origin.
func (n *node) add(child *node, offset, size int) {
	last := len(n.runs) - 1
	if child == nil && last >= 0 && n.member(last).tree == nil && n.runs[last].offset+n.runs[last].length == offset {
		n.runs[last].length += size
	} else {
		if child != nil && n.children == nil {
			n.children = make([]*node, len(n.runs), cap(n.runs))
		}
		if n.children != nil {
			n.children = append(n.children, child)
		}
		n.runs = append(n.runs, run{start: n.size, offset: offset, length: size})
	}
	n.size += size
}

// member returns a list's or a repeat's child, and where it is.
func (n *node) member(i int) Shape {
	switch {
	case n.runs == nil:
		return Shape{tree: n.child, size: n.block, low: n.first + i*n.stride}
	case n.children == nil:
		return Shape{size: n.runs[i].length, low: n.runs[i].offset}
	}
	return Shape{tree: n.children[i], size: n.runs[i].length, low: n.runs[i].offset}
}

// regular reports a list of equal children at equal distances.
func (n *node) regular() (stride int, ok bool) {
	first := n.member(0)
	for i := 1; i < len(n.runs); i++ {
		s, step := n.member(i), n.runs[i].offset-n.runs[i-1].offset
		if s.tree != first.tree || s.size != first.size || i > 1 && step != stride {
			return 0, false
		}
		stride = step
	}
	return stride, true
}

// finish measures a list, and makes its offsets count from its lowest byte.
func (n *node) finish() Shape {
	low, high := math.MaxInt, math.MinInt
	n.apart = true
	for i := range n.runs {
		s := n.member(i)
		n.apart = n.apart && s.tree.plainlyApart() && s.low >= high
		low, high = min(low, s.low), max(high, s.low+s.span())
		n.blocks, n.depth = n.blocks+s.tree.countBlocks(), max(n.depth, s.tree.height()+1)
	}
	for i := range n.runs {
		n.runs[i].offset -= low
	}
	n.span = high - low
	return Shape{tree: n, size: n.size}.at(low)
}

// Shaped describes the elements of memory that s places around the element at origin. s is made of whole elements.
func Shaped[T any](memory []T, origin int, s Shape) Buffer {
	whole := Slice(memory)
	if whole.Err() != nil {
		return whole
	}
	element := whole.ElementSize()
	switch s = s.Shift(origin, element); {
	case s.err != nil:
		return Refused(s.err)
	case s.size == 0:
		return Slice(memory[:0])
	case s.low < 0 || s.low+s.span() > whole.size:
		return invalid("the shape reaches from element %d to %d, outside the slice's %d elements",
			s.low/element, (s.low+s.span())/element-1, len(memory))
	}
	b := s.over(whole.Extent()[s.low:][:s.span()], whole.typ)
	if s.tree != nil {
		b.layout.overlaps = s.tree.overlapsItself(b, element)
	}
	return b
}

// over describes memory, which begins with the shape's lowest byte.
func (s Shape) over(memory []byte, t *Type) Buffer {
	if s.tree == nil {
		return Buffer{typ: t}.Mirror(memory)
	}
	return Buffer{size: s.size, typ: t, layout: &layout{memory: memory, tree: s.tree}}
}

// overlapsItself reports whether two blocks share memory. b is any buffer of this tree. If the answer is not plain,
// the first call marks each element in a bitmap.
func (n *node) overlapsItself(b Buffer, element int) bool {
	if n.apart || n.size > n.span {
		return !n.apart
	}
	n.searched.Do(func() {
		seen := make([]uint64, n.span/element/64+1)
		for piece := range b.pieces(0, b.size) {
			first := int(Address(piece)-Address(b.layout.memory)) / element
			for i := first; i < first+len(piece)/element; i++ {
				n.overlaps = seen[i/64]&(1<<(i%64)) != 0
				if n.overlaps {
					return
				}
				seen[i/64] |= 1 << (i % 64)
			}
		}
	})
	return n.overlaps
}
