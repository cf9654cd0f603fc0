package alloc

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

// MapPeerSegment maps the segment that another process has open as a descriptor, or returns nil.
func MapPeerSegment(pid, descriptor int, inode uint64) []byte {
	// The descriptor may be another file by now, and opening some files has effects.
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, descriptor)
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Ino != inode || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer sys.CloseAll(fd)
	memory, found, err := MapSegment(fd)
	if err == nil && found != inode {
		sys.Unmap(memory)
		return nil
	}
	return memory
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
