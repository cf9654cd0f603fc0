package shm

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A link's segment holds a control block for each end, then each end's slots, then each end's data.
const (
	lineSize    = 64
	slotCount   = 512
	controlSize = 4096
	fixedSize   = controlSize + 2*slotCount*lineSize
)

// slot is one cache line. Its word is stored last: frame number (32 bits), payload length (24), head
// length (8). The body holds the head, and the payload too if that fits.
type slot struct {
	word atomic.Uint64
	body [lineSize - 8]byte
}

// control is what one end tells the other. Fields that change at different times are two lines
// apart, because processors fetch lines in pairs.
type control struct {
	parked   atomic.Uint32 // ring my bell when you send
	starved  atomic.Uint32 // ring my bell when you make room
	farewell atomic.Uint32 // closed, or'ed with my last word
	_        [2*lineSize - 12]byte

	slotsRead, bytesRead atomic.Uint64
	_                    [2*lineSize - 16]byte

	writing atomic.Uint32 // I may be writing to your memory
	_       [2*lineSize - 4]byte
}

const closed = 1 << 8

// end is the part of a segment that one process writes.
type end struct {
	*control
	slots *[slotCount]slot
	data  []byte
}

// slot scatters the frames over the slots. If they lay in order, the reader's processor would fetch the lines
// ahead of it, and the writer would wait to get each one back.
func (e *end) slot(frame uint64) *slot {
	i := frame % slotCount
	return &e.slots[i*(i+1)/2%slotCount]
}

// endOf finds end 0 or 1 in a segment.
func endOf(segment []byte, side int) end {
	dataSize := (len(segment) - fixedSize) / 2
	return end{
		control: (*control)(unsafe.Pointer(&segment[side*controlSize/2])),
		slots:   (*[slotCount]slot)(unsafe.Pointer(&segment[controlSize+side*slotCount*lineSize])),
		data:    segment[fixedSize+side*dataSize:][:dataSize:dataSize],
	}
}

const sizeSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW

// createSegment returns a memfd whose pages exist and whose size is final, so that no access to it
// can raise SIGBUS.
func createSegment(size int) (int, error) {
	fd, err := unix.MemfdCreate("muster", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, fmt.Errorf("memfd_create: %w", err)
	}
	// A signal undoes the whole call, and the runtime sends many, so go in steps.
	const step = 1 << 20
	for at := 0; at < size && err == nil; {
		if err = unix.Fallocate(fd, 0, int64(at), int64(min(step, size-at))); err == nil {
			at += step
		} else if errors.Is(err, unix.EINTR) {
			err = nil
		}
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, sizeSeals|unix.F_SEAL_SEAL)
	}
	if err != nil {
		closeAll(fd)
		return -1, fmt.Errorf("reserving %d bytes of shared memory: %w", size, err)
	}
	return fd, nil
}

// mapSegment maps all of a memfd, provided that nobody can shrink it. It also returns its inode.
func mapSegment(fd, flags int) ([]byte, uint64, error) {
	var stat unix.Stat_t
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil || seals&sizeSeals != sizeSeals || unix.Fstat(fd, &stat) != nil {
		return nil, 0, errors.New("the shared memory is not a memfd of sealed size")
	}
	memory, err := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|flags)
	if err != nil {
		return nil, 0, fmt.Errorf("mapping %d bytes of shared memory: %w", stat.Size, err)
	}
	return memory, stat.Ino, nil
}
