package shm

import (
	"fmt"
	"slices"
	"sort"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/datatype"
	"github.com/muster-ft/muster/internal/wire"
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

// NewBlock returns size zeroed bytes. It takes time in proportion to size.
func NewBlock(size int) (Block, error) {
	// The kernel would reserve page after page until it had to kill something.
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil && float64(size) > float64(info.Unit)*(float64(info.Totalram)+float64(info.Totalswap)) {
		return Block{}, fmt.Errorf("%d bytes are more than this machine has: %w", size, unix.ENOMEM)
	}
	fd, err := createSegment(size)
	if err != nil {
		return Block{}, err
	}
	bytes, inode, err := mapSegment(fd, 0)
	if err != nil {
		closeAll(fd)
		return Block{}, err
	}
	return Block{bytes: bytes, fd: fd, inode: inode}, nil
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

func (m *Memory) locate(buffer []byte) wire.Region {
	if m == nil || len(m.blocks) == 0 {
		return wire.Region{}
	}
	if i := m.last(buffer); i >= 0 {
		b := m.blocks[i]
		if offset := datatype.Address(buffer) - datatype.Address(b.bytes); offset+uintptr(len(buffer)) <= uintptr(len(b.bytes)) {
			return wire.Region{Segment: b.inode, Handle: uint64(b.fd), Offset: uint64(offset)}
		}
	}
	return wire.Region{}
}
