package alloc

import (
	"sort"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// The searches take blocks in the order of their addresses.
type block interface{ Bytes() []byte }

// last returns the index of the last block that starts at or before buffer, or -1.
func last[B block](blocks []B, buffer []byte) int {
	start := datatype.Address(buffer)
	return sort.Search(len(blocks), func(i int) bool { return datatype.Address(blocks[i].Bytes()) > start }) - 1
}

// holding returns the index of the block that holds all of buffer, or -1.
func holding[B block](blocks []B, buffer []byte) int {
	end := func(b []byte) uintptr { return datatype.Address(b) + uintptr(len(b)) }
	if i := last(blocks, buffer); i >= 0 && end(buffer) <= end(blocks[i].Bytes()) {
		return i
	}
	return -1
}
