package prefault

import (
	"syscall"
	"unsafe"
)

const (
	pageSize, hugePageSize = 4 << 10, 2 << 20
	// The runtime maps its heap in aligned chunks, and takes an object of probeSize from the lowest free pages.
	chunkSize, probeSize = 4 << 20, 40 << 10

	// Neither advice changes what the memory holds, or outlasts the call.
	populateWrite, collapse = 23, 25
)

// probe is on the heap because it is kept here.
var probe *[probeSize]byte

func init() { Heap() }

// Heap backs what is left of the heap's current chunk, with huge pages if there are any. It is only a saving, and
// is not for concurrent use.
func Heap() {
	probe = new([probeSize]byte)
	free := uintptr(unsafe.Pointer(probe))
	probe = nil
	for end := free&^(chunkSize-1) + chunkSize; free < end; {
		start := free &^ (hugePageSize - 1)
		advise(free, pageSize, populateWrite) // an empty range cannot be collapsed
		if !advise(start, hugePageSize, collapse) {
			advise(free, start+hugePageSize-free, populateWrite)
			return // small pages cost too much to take more on a guess
		}
		free = start + hugePageSize
	}
}

func advise(address, size, advice uintptr) bool {
	_, _, errno := syscall.Syscall(syscall.SYS_MADVISE, address, size, advice)
	return errno == 0
}
