package alloc

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

const sizeSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW

// CreateSegment returns a memfd whose pages exist and whose size is final, so that no access to it
// can raise SIGBUS.
func CreateSegment(size int) (int, error) { return createSegment("muster", size, 0) }

// createSegment takes the name that the process's maps will show, and the length of a tail that has no pages.
func createSegment(name string, size, tail int) (int, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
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
	if err == nil && tail > 0 {
		err = unix.Ftruncate(fd, int64(size+tail))
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, sizeSeals|unix.F_SEAL_SEAL)
	}
	if err != nil {
		sys.CloseAll(fd)
		return -1, fmt.Errorf("reserving %d bytes of shared memory: %w", size, err)
	}
	return fd, nil
}

// MapSegment maps all of a memfd, provided that nobody can shrink it. It also returns its inode.
func MapSegment(fd int) ([]byte, uint64, error) {
	stat, err := statSealed(fd)
	if err != nil {
		return nil, 0, err
	}
	memory, err := mapStart(fd, int(stat.Size))
	return memory, stat.Ino, err
}

func statSealed(fd int) (stat unix.Stat_t, err error) {
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil || seals&sizeSeals != sizeSeals || unix.Fstat(fd, &stat) != nil {
		return stat, errors.New("the shared memory is not a memfd of sealed size")
	}
	return stat, nil
}

func mapStart(fd, size int) ([]byte, error) {
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes of shared memory: %w", size, err)
	}
	return memory, nil
}
