package alloc

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/sys"
)

// MapPeerSegment maps the segment that another process has open as a descriptor, or returns nil.
func MapPeerSegment(pid, descriptor int, inode uint64) []byte {
	block, ok := openPeerSegment(pid, descriptor, inode)
	if ok {
		sys.CloseAll(block.fd)
	}
	return block.bytes
}

func openPeerSegment(pid, descriptor int, inode uint64) (Block, bool) {
	// The descriptor may be another file by now, and opening some files has effects.
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, descriptor)
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Ino != inode || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return Block{}, false
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return Block{}, false
	}
	memory, found, err := MapSegment(fd)
	if err == nil && found == inode {
		return Block{bytes: memory, fd: fd, inode: inode}, true
	}
	if sys.CloseAll(fd); err == nil {
		sys.Unmap(memory)
	}
	return Block{}, false
}

// OpenBlock maps the block in which another process has located a buffer. The block is then this process's too, and
// outlives the other.
func OpenBlock(pid int, at wire.Location) (Block, error) {
	block, ok := openPeerSegment(pid, int(at.Handle), at.Segment)
	if !ok {
		return Block{}, fmt.Errorf("cannot map the memory of process %d, by /proc/%[1]d/fd/%d", pid, at.Handle)
	}
	return block, nil
}

// addressFormat has a segment's descriptor and its inode.
const addressFormat = "%d:%d"

// Publish maps a new segment, which other processes can map by its address while fd is open. If it cannot, the
// memory is nil, fd is -1 and the address is empty.
func Publish(size int) (memory []byte, fd int, address string) { return publish(size, 0) }

// PublishSparse is Publish for a segment of which little is in use at a time. It reserves no memory.
func PublishSparse(size int) (memory []byte, fd int, address string) { return publish(0, size) }

func publish(reserved, sparse int) (memory []byte, fd int, address string) {
	fd, err := createSegment("muster-published", reserved, sparse)
	if err != nil {
		return nil, -1, ""
	}
	memory, inode, err := MapSegment(fd)
	if err != nil {
		sys.CloseAll(fd)
		return nil, -1, ""
	}
	return memory, fd, fmt.Sprintf(addressFormat, fd, inode)
}

// MapPublished maps what a process has published, or returns nil.
func MapPublished(pid int, address string) []byte {
	var descriptor int
	var inode uint64
	if _, err := fmt.Sscanf(address, addressFormat, &descriptor, &inode); err != nil {
		return nil
	}
	return MapPeerSegment(pid, descriptor, inode)
}
