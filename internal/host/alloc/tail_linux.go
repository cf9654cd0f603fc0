package alloc

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A segment's tail costs nothing until it is used: it has no pages, and is not mapped with the rest.

// CreateTailed is CreateSegment, with a tail after the whole pages that hold size bytes.
func CreateTailed(size, tail int) (int, error) {
	return createSegment("muster", wholePages(size), tail)
}

// MapTailed maps a segment but for its tail, provided that both have the right size and that nobody can shrink it.
func MapTailed(fd, size, tail int) ([]byte, error) {
	stat, err := statSealed(fd)
	if err != nil {
		return nil, err
	}
	size = wholePages(size)
	if int(stat.Size) != size+tail {
		return nil, fmt.Errorf("the shared memory has %d bytes, not %d", stat.Size, size+tail)
	}
	return mapStart(fd, size)
}

func wholePages(size int) int { return (size + os.Getpagesize() - 1) &^ (os.Getpagesize() - 1) }

// MapTail maps the tail that follows what MapTailed returned. It needs no descriptor.
func MapTail(segment []byte, tail int) ([]byte, error) {
	// With an old size of zero, mremap maps the file a second time from that page on.
	page := os.Getpagesize()
	at, err := unix.MremapPtr(unsafe.Pointer(&segment[len(segment)-page]), 0, nil, uintptr(page+tail), unix.MREMAP_MAYMOVE)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes of shared memory: %w", tail, err)
	}
	memory := unsafe.Slice((*byte)(at), page+tail)
	UnmapTail(memory[:page])
	return memory[page:], nil
}

// UnmapTail undoes MapTail.
func UnmapTail(tail []byte) {
	_ = unix.MunmapPtr(unsafe.Pointer(&tail[0]), uintptr(len(tail))) // fails only for what is not a mapping
}

// Populate gives a part of a tail its pages, so that no access to it can raise SIGBUS. Its contents are undefined.
func Populate(part []byte) error {
	// When the kernel does the storing, a lack of pages is an error. This works before MADV_POPULATE_WRITE too.
	// unix.Getrandom would not do, since it may store from this process, through the vDSO.
	for at := 0; at < len(part); at += os.Getpagesize() {
		if _, _, errno := unix.RawSyscall(unix.SYS_GETRANDOM, uintptr(unsafe.Pointer(&part[at])), 1, unix.GRND_NONBLOCK); errno != 0 {
			return fmt.Errorf("reserving %d bytes of shared memory: %w", len(part), errno)
		}
	}
	return nil
}

// Discard frees the pages that lie wholly within a part of a tail, for every process that maps them.
func Discard(part []byte) {
	address := int(uintptr(unsafe.Pointer(&part[0])))
	if first, end := wholePages(address), (address+len(part))&^(os.Getpagesize()-1); first < end {
		_ = unix.Madvise(part[first-address:end-address], unix.MADV_REMOVE) // otherwise they go with the segment
	}
}
