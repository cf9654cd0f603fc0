package datatype

import "golang.org/x/sys/cpu"

//go:noescape
func moveString(dst, src *byte, n int)

// CopyBulk is Copy for a piece of a message, between memory that is the same or does not overlap. The
// string instruction takes whole lines from another core without reading them first, at twice the speed of
// the loop that the runtime has for AMD processors. Beyond the cache that loop is better.
func CopyBulk(dst, src []byte) int {
	const shortest, longest = 2 << 10, 1 << 20
	n := min(len(dst), len(src))
	if n > longest {
		return Copy(dst, src)
	}
	if n < shortest || !cpu.X86.HasERMS || &dst[0] == &src[0] {
		return copy(dst, src)
	}
	moveString(&dst[0], &src[0], n)
	return n
}

//go:noescape
func streamWords(dst, src *byte, count, block, stride int)

// streamBlocks packs blocks of whole words into aligned memory, past the cache.
func streamBlocks(dst, src []byte, block, stride int) {
	count := len(dst) / block
	_ = src[(count-1)*stride+block-1]
	streamWords(&dst[0], &src[0], count, block, stride)
}
