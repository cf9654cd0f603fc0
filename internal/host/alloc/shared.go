// Package alloc holds the memory of ft.Alloc, which peers on this host map and RDMA devices keep registered.
package alloc

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/sys"
)

// Shared is the set of allocations that peers on this host can map. The zero Shared is empty. Its
// methods must not overlap each other or calls on the links that use it.
type Shared struct {
	blocks []Block // by address
}

// Block is one allocation.
type Block struct {
	bytes []byte
	fd    int
	inode uint64
}

// Bytes returns the block's memory.
func (b Block) Bytes() []byte { return b.bytes }

// Add makes a block reachable.
func (s *Shared) Add(b Block) { s.blocks = slices.Insert(s.blocks, last(s.blocks, b.bytes)+1, b) }

// Find returns the block that starts where buffer does.
func (s *Shared) Find(buffer []byte) (Block, bool) {
	if i := last(s.blocks, buffer); i >= 0 && datatype.Address(s.blocks[i].bytes) == datatype.Address(buffer) {
		return s.blocks[i], true
	}
	return Block{}, false
}

// Free unmaps a block that Find returned, and returns the segment that peers should forget.
func (s *Shared) Free(b Block) uint64 {
	i := last(s.blocks, b.bytes)
	sys.CloseAll(s.blocks[i].fd)
	s.blocks = slices.Delete(s.blocks, i, i+1)
	sys.Unmap(b.bytes)
	return b.inode
}

// Close stops sharing the blocks. They stay mapped until they are freed.
func (s *Shared) Close() {
	for i := range s.blocks {
		sys.CloseAll(s.blocks[i].fd)
		s.blocks[i].fd = -1
	}
}
