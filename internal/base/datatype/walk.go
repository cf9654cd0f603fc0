package datatype

import "iter"

// Size returns the number of bytes of data.
func (s Shape) Size() int { return s.size }

// Lowest returns the distance of the lowest byte from the origin.
func (s Shape) Lowest() int { return s.low }

// Pitch reports a shape of equal blocks that rise at equal distances, and do not overlap.
func (s Shape) Pitch() (block, stride int, ok bool) {
	if n := s.tree; n != nil {
		return n.block, n.stride, n.runs == nil && n.child == nil && n.stride >= n.block
	}
	return s.size, s.size, true
}

// Blocks yields where the packed bytes from offset on lie: each block's distance from the origin, and its length.
func (s Shape) Blocks(offset int) iter.Seq2[int, int] {
	return func(yield func(at, length int) bool) {
		if s.tree == nil {
			yield(s.low+offset, s.size-offset)
			return
		}
		s.tree.walk(offset, func(*node) bool { return false }, func(b Shape, skip int) bool { return yield(s.low+b.low+skip, b.size-skip) })
	}
}

// place is a node on the way from a tree's root to a packed byte: where it lies, and which child is next.
type place struct {
	node     *node
	at, next int
}

// walk visits the packed bytes from offset on, until visit returns false. It does not enter a node for which isLeaf
// holds. Each visit gets a leaf or a block, placed from the tree's lowest byte, and how many of its bytes to skip.
// Finding offset takes one search at each level, and the stack is explicit, so depth costs no more than it must.
func (n *node) walk(offset int, isLeaf func(*node) bool, visit func(s Shape, skip int) bool) {
	var room [8]place
	path := room[:0]
	if n.depth > len(room) {
		path = make([]place, 0, n.depth)
	}
	for s := (Shape{tree: n, size: n.size}); ; offset = 0 {
		for s.tree != nil && !isLeaf(s.tree) {
			i, at := 0, s.low
			if offset > 0 {
				i, offset = s.tree.find(offset)
			}
			path = append(path, place{s.tree, at, i + 1})
			s = s.tree.member(i)
			s.low += at
		}
		if !visit(s, offset) {
			return
		}
		for len(path) > 0 && path[len(path)-1].done() {
			path = path[:len(path)-1]
		}
		if len(path) == 0 {
			return
		}
		top := &path[len(path)-1]
		s = top.node.member(top.next)
		s.low += top.at
		top.next++
	}
}

func (p *place) done() bool { return p.next == max(p.node.count, len(p.node.runs)) }

// find returns the child that holds a packed byte, and the byte's offset in it.
func (n *node) find(offset int) (i, rest int) {
	if n.runs == nil {
		return offset / n.block, offset % n.block
	}
	i = findRun(n.runs, offset)
	return i, offset - n.runs[i].start
}

// hasLoop reports a node that one loop moves.
func (n *node) hasLoop() bool { return n.depth == 1 || n.runs == nil && n.child.isShort() }

func (n *node) move(memory, packed []byte, offset int, d direction) {
	n.walk(offset, (*node).hasLoop, func(s Shape, skip int) bool {
		part, memory := packed[:min(len(packed), s.size-skip)], memory[s.low:]
		switch leaf := s.tree; {
		case leaf == nil:
			d.piece(part, memory[skip:])
		case leaf.runs != nil:
			moveRuns(leaf.runs, memory, part, skip, d)
		case leaf.child == nil && leaf.stride >= 0:
			leaf.moveBlocks(memory, part, skip, d)
		default:
			leaf.moveRecords(memory, part, skip, d)
		}
		packed = packed[len(part):]
		return len(packed) > 0
	})
}

// isShort reports a node of a few blocks.
func (n *node) isShort() bool { return n.depth == 1 && n.blocks <= shortList }

// fields returns the blocks of one child of a repeat. They may be kept in room.
func (n *node) fields(room []run) []run {
	switch child := n.child; {
	case child == nil:
		return append(room, run{length: n.block})
	case child.runs != nil:
		return child.runs
	default:
		for i := range child.count {
			room = append(room, run{start: i * child.block, offset: child.member(i).low, length: child.block})
		}
		return room
	}
}

// moveRecords moves a repeat of a few blocks, such as an array of structs. It takes a batch that stays in the cache
// one field at a time, so that each field has the loop for its size.
func (n *node) moveRecords(memory, packed []byte, offset int, d direction) {
	const batchBytes = 8 << 10
	var room [shortList]run
	fields, at := n.fields(room[:0]), n.member(offset/n.block).low
	if skip := offset % n.block; skip > 0 {
		head := min(len(packed), n.block-skip)
		moveRuns(fields, memory[at:], packed[:head], skip, d)
		packed, at = packed[head:], at+n.stride
	}
	for batch := max(8, batchBytes/max(n.block, n.stride, -n.stride)); len(packed) >= n.block; {
		count := min(batch, len(packed)/n.block)
		lowest := min(at, at+(count-1)*n.stride)
		for _, f := range fields {
			d.column(packed[f.start:], memory[lowest+f.offset:], count, f.length, n.block, n.stride)
		}
		packed, at = packed[count*n.block:], at+count*n.stride
	}
	if len(packed) > 0 {
		moveRuns(fields, memory[at:], packed, 0, d)
	}
}

// column moves count blocks of size bytes, at least one, which lie at their own stride on each side. memory begins
// with the lowest.
func (d direction) column(packed, memory []byte, count, size, packedStride, stride int) {
	switch {
	case size >= len(blockLoops) || blockLoops[size] == nil:
		for i, first := 0, max(0, -(count-1)*stride); i < count; i++ {
			d.piece(packed[i*packedStride:][:size], memory[first+i*stride:])
		}
	case d == packing:
		blockLoops[size](packed, memory, count, packedStride, stride)
	default:
		blockLoops[size](memory, packed, count, stride, packedStride)
	}
}

// pieces yields the memory of the packed bytes from offset on.
func (n *node) pieces(memory []byte, offset int, yield func([]byte) bool) {
	n.walk(offset, func(*node) bool { return false }, func(s Shape, skip int) bool { return yield(memory[s.low:][skip:s.size]) })
}
