package cl

import (
	"fmt"
	"sync"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/accel"
)

// A cl_mem has no address, so a range that nothing may touch stands for it. The range lasts exactly as long as the
// cl_mem, whoever releases that and however often it was wrapped.
var reservations = struct {
	sync.Mutex
	of map[uintptr][]byte
}{of: map[uintptr][]byte{}}

// destructor is made once, because a callback is never freed.
var destructor = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(mem, _ uintptr) { unreserve(mem) })
})

// reserve returns the address that stands for a whole buffer.
func reserve(mem uintptr, size int) (uintptr, error) {
	reservations.Lock()
	mapping, known := reservations.of[mem]
	var err error
	if !known {
		if mapping, err = unix.Mmap(-1, 0, size, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON); err == nil {
			reservations.of[mem] = mapping
		}
	}
	// The library may hold a lock of its own while it calls the destructor, so it is not called under this one.
	reservations.Unlock()
	if err != nil {
		return 0, fmt.Errorf("%w: reserving %d addresses: %w", accel.ErrNoMemory, size, err)
	}
	if !known {
		if err := clSetMemObjectDestructorCallback.call(mem, destructor(), 0); err != nil {
			unreserve(mem)
			return 0, err
		}
	}
	return addressOf(mapping), nil
}

func unreserve(mem uintptr) {
	reservations.Lock()
	defer reservations.Unlock()
	_ = unix.Munmap(reservations.of[mem]) // it is a whole mapping
	delete(reservations.of, mem)
}
