package shm

import (
	"slices"
	"sort"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/datatype"
)

// Memory is the set of allocations that peers on this host can map. The zero Memory is empty. Its
// methods must not overlap each other or calls on the links that use it.
type Memory struct {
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

// last returns the index of the last block that starts at or before buffer, or -1.
func (m *Memory) last(buffer []byte) int {
	address := datatype.Address(buffer)
	return sort.Search(len(m.blocks), func(i int) bool { return datatype.Address(m.blocks[i].bytes) > address }) - 1
}

// Add makes a block reachable.
func (m *Memory) Add(b Block) { m.blocks = slices.Insert(m.blocks, m.last(b.bytes)+1, b) }

// Find returns the block that starts where buffer does.
func (m *Memory) Find(buffer []byte) (Block, bool) {
	if i := m.last(buffer); i >= 0 && datatype.Address(m.blocks[i].bytes) == datatype.Address(buffer) {
		return m.blocks[i], true
	}
	return Block{}, false
}

// Free unmaps a block that Find returned, and returns the segment that peers should forget.
func (m *Memory) Free(b Block) uint64 {
	i := m.last(b.bytes)
	closeAll(m.blocks[i].fd)
	m.blocks = slices.Delete(m.blocks, i, i+1)
	unmap(b.bytes)
	return b.inode
}

// Close stops sharing the blocks. They stay mapped until they are freed.
func (m *Memory) Close() {
	for i := range m.blocks {
		closeAll(m.blocks[i].fd)
		m.blocks[i].fd = -1
	}
}

func unmap(memory []byte) {
	_ = unix.Munmap(memory) // fails only for what is not a mapping
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = unix.Close(fd) // nothing is buffered, and the descriptor is gone either way
		}
	}
}
