package datatype

// The runtime cannot preempt assembly, which copy and append are. One long call would keep the thread from the
// lease's renewal, and at the next collection every other thread too.

// longestCall is the most that assembly is given at once. It is enough for the runtime to bypass the cache.
const longestCall = 4 << 20

// Copy is copy for any length: the goroutine can be preempted before each piece.
//
//go:noinline
func Copy(dst, src []byte) int {
	n := min(len(dst), len(src))
	if n <= longestCall {
		return copy(dst, src)
	}
	// The check of the stack at each call is where the runtime preempts.
	if Address(dst) > Address(src) && Overlap(dst[:n], src[:n]) {
		for end := n; end > 0; end -= longestCall {
			start := max(0, end-longestCall)
			Copy(dst[start:end], src[start:end])
		}
		return n
	}
	for done := 0; done < n; {
		done += Copy(dst[done:min(n, done+longestCall)], src[done:])
	}
	return n
}

// Clone is slices.Clone for any length.
func Clone(s []byte) []byte {
	if s == nil {
		return nil
	}
	clone := make([]byte, len(s))
	Copy(clone, s)
	return clone
}

// Append is append for any length of either slice.
func Append(dst, src []byte) []byte {
	n := len(dst) + len(src)
	if n <= longestCall {
		return append(dst, src...)
	}
	if n > cap(dst) {
		grown := make([]byte, len(dst), max(n, cap(dst)+cap(dst)/2))
		Copy(grown, dst)
		dst = grown
	}
	Copy(dst[len(dst):n], src)
	return dst[:n]
}

// PieceBytes is how much contiguous memory is copied or reduced in one hold of the engine's lock.
const PieceBytes = 512 << 10

// Piece is PieceBytes for packing and unpacking b, where each block costs a call and perhaps a page fault.
func (b Buffer) Piece() int {
	const blocks = 4 << 10
	switch l := b.layout; {
	case l == nil:
		return PieceBytes
	case l.even():
		return min(max(l.block, 1), PieceBytes/blocks) * blocks
	default:
		return min(b.size/b.blocks(), PieceBytes/blocks) * blocks
	}
}
