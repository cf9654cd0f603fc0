package alloc

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

// PublishSparse is Publish for a segment of which little is in use at a time. It reserves no memory.
func PublishSparse(size int) (memory []byte, fd int, address string) {
	fd, err := unix.MemfdCreate("muster-published", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, -1, ""
	}
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, sizeSeals|unix.F_SEAL_SEAL)
	}
	var inode uint64
	if err == nil {
		memory, inode, err = MapSegment(fd)
	}
	if err != nil {
		sys.CloseAll(fd)
		return nil, -1, ""
	}
	return memory, fd, fmt.Sprintf(addressFormat, fd, inode)
}
