package datatype

import "sort"

// direction is the way that bytes move between a layout and their packed form.
type direction bool

const (
	packing   direction = false
	unpacking direction = true
)

// move packs or unpacks the data from offset on.
func (l *layout) move(packed []byte, offset int, d direction) {
	if offset < len(l.prefix) {
		packed = d.piece(packed, l.prefix[offset:])
	}
	offset = max(0, offset-len(l.prefix))
	switch {
	case len(packed) == 0:
	case l.axes != nil:
		l.moveNested(l.axes, l.memory, packed, offset, d)
	case l.runs != nil:
		moveRuns(l.runs, l.memory, packed, offset, d)
	case l.tree != nil:
		l.tree.move(l.memory, packed, offset, d)
	case l.chain != nil:
		l.chain.move(packed, offset, d)
	default:
		l.moveBlocks(l.memory, packed, offset, d)
	}
}

// even reports a layout of equal blocks.
func (l *layout) even() bool { return l.runs == nil && l.tree == nil && l.chain == nil }

// findRun returns the index of the run that holds a packed byte.
func findRun(runs []run, offset int) int {
	return sort.Search(len(runs), func(i int) bool { return runs[i].start > offset }) - 1
}

func moveRuns(runs []run, memory, packed []byte, offset int, d direction) {
	i := findRun(runs, offset)
	for skip := offset - runs[i].start; len(packed) > 0; i, skip = i+1, 0 {
		packed = d.piece(packed, memory[runs[i].offset:][skip:runs[i].length])
	}
}

// piece moves as much as both hold, and returns the rest of packed.
func (d direction) piece(packed, memory []byte) []byte {
	n := min(len(packed), len(memory))
	to, from := packed[:n], memory[:n]
	if d == unpacking {
		to, from = from, to
	}
	switch n {
	case 8:
		*(*[8]byte)(to) = [8]byte(from)
	case 4:
		*(*[4]byte)(to) = [4]byte(from)
	default:
		Copy(to, from)
	}
	return packed[n:]
}

func (l *layout) moveNested(axes []axis, memory, packed []byte, offset int, d direction) {
	v := axes[0]
	for at, skip := offset/v.size*v.stride, offset%v.size; len(packed) > 0; at, skip = at+v.stride, 0 {
		n := min(len(packed), v.size-skip)
		if len(axes) == 1 {
			l.moveBlocks(memory[at:], packed[:n], skip, d)
		} else {
			l.moveNested(axes[1:], memory[at:], packed[:n], skip, d)
		}
		packed = packed[n:]
	}
}

func (l *pitch) moveBlocks(memory, packed []byte, offset int, d direction) {
	at := offset / l.block * l.stride
	if skip := offset % l.block; skip > 0 {
		packed, at = d.piece(packed, memory[at+skip:at+l.block]), at+l.stride
	}
	if count := len(packed) / l.block; count > 0 && l.block < len(blockLoops) && blockLoops[l.block] != nil {
		whole, spread := packed[:count*l.block], memory[at:at+(count-1)*l.stride+l.block]
		if d == packing {
			blockLoops[l.block](whole, spread, count, l.block, l.stride)
		} else {
			blockLoops[l.block](spread, whole, count, l.stride, l.block)
		}
		packed, at = packed[len(whole):], at+count*l.stride
	}
	for ; len(packed) > 0; at += l.stride {
		packed = d.piece(packed, memory[at:at+l.block])
	}
}

// blockLoops serves the sizes of the usual elements and of short tuples of them, for which a call of copy would
// cost several times the move.
var blockLoops = [...]func(to, from []byte, count, toStride, fromStride int){
	1: copyBlocks[[1]byte], 2: copyBlocks[[2]byte], 4: copyBlocks[[4]byte], 8: copyBlocks[[8]byte], 12: copyBlocks[[12]byte],
	16: copyBlocks[[16]byte], 24: copyBlocks[[24]byte], 32: copyBlocks[[32]byte], 48: copyBlocks[[48]byte], 64: copyBlocks[[64]byte],
}

// PackAll is Pack of the whole buffer, into memory that this core will not read soon. A large box then goes past the
// cache, as the runtime's copy does for a large slice, and the lines of dst are not read first.
func (b Buffer) PackAll(dst []byte) {
	const word, least, piece = 8, 2 << 20, 1 << 20
	l := b.layout
	if l == nil || b.size < least || !l.even() || l.prefix != nil || l.block < 64 || l.block > piece || (uintptr(l.block)|Address(dst))%word != 0 {
		b.Pack(dst[:b.size], 0)
		return
	}
	plane := b.size
	if l.axes != nil {
		plane = l.axes[len(l.axes)-1].size
	}
	for at := 0; at < b.size; {
		n := min(plane-at%plane, piece/l.block*l.block)
		streamBlocks(dst[at:at+n], l.memory[l.blockAt(at):], l.block, l.stride)
		at += n
	}
}
