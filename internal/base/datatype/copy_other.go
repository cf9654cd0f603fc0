//go:build !amd64

package datatype

// CopyBulk is Copy for a piece of a message, between memory that is the same or does not overlap.
func CopyBulk(dst, src []byte) int { return Copy(dst, src) }

// streamBlocks packs blocks.
func streamBlocks(dst, src []byte, block, stride int) {
	for at := 0; len(dst) > 0; at, dst = at+stride, dst[block:] {
		copy(dst[:block], src[at:])
	}
}
