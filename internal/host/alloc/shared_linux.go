package alloc

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/sys"
)

// NewBlock returns size zeroed bytes. It takes time in proportion to size.
func NewBlock(size int) (Block, error) {
	// The kernel would reserve page after page until it had to kill something.
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil && float64(size) > float64(info.Unit)*(float64(info.Totalram)+float64(info.Totalswap)) {
		return Block{}, fmt.Errorf("%d bytes are more than this machine has: %w", size, unix.ENOMEM)
	}
	fd, err := CreateSegment(size)
	if err != nil {
		return Block{}, err
	}
	bytes, inode, err := MapSegment(fd)
	if err != nil {
		sys.CloseAll(fd)
		return Block{}, err
	}
	return Block{bytes: bytes, fd: fd, inode: inode}, nil
}

// Locate says where a peer finds a buffer. The location is zero unless one block holds all of it.
func (s *Shared) Locate(buffer []byte) wire.Location {
	if s == nil || len(s.blocks) == 0 {
		return wire.Location{}
	}
	if i := holding(s.blocks, buffer); i >= 0 {
		b := s.blocks[i]
		return wire.Location{Segment: b.inode, Handle: uint64(b.fd), Offset: uint64(datatype.Address(buffer) - datatype.Address(b.bytes))}
	}
	return wire.Location{}
}
