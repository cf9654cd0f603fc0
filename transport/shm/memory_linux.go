package shm

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/datatype"
	"github.com/muster-ft/muster/internal/wire"
)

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
