package alloc

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// NewBlock returns size zeroed bytes, which no peer can map.
func NewBlock(size int) (Block, error) {
	if total, err := unix.SysctlUint64("hw.memsize"); err == nil && uint64(size) > total {
		return Block{}, fmt.Errorf("%d bytes are more than this machine has: %w", size, unix.ENOMEM)
	}
	bytes, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return Block{}, fmt.Errorf("mapping %d bytes: %w", size, err)
	}
	return Block{bytes: bytes, fd: -1}, nil
}
