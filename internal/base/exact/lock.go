package exact

import (
	"sync"
	"unsafe"
)

const lockBits = 8

// A Sum is plain data, which is copied, sent and stored, so its lock is elsewhere and goes by its address. A Sum
// moves only if it is on a stack, and then no other goroutine has it.
var locks [1 << lockBits]struct {
	sync.Mutex
	_ [56]byte // the rest of a cache line
}

func (s *Sum) mutex() *sync.Mutex {
	return &locks[uint64(uintptr(unsafe.Pointer(s)))*0x9e3779b97f4a7c15>>(64-lockBits)].Mutex
}

// Load returns a copy of the sum.
func (s *Sum) Load() Sum {
	mu := s.mutex()
	mu.Lock()
	defer mu.Unlock()
	return *s
}

// Store replaces the sum.
func (s *Sum) Store(value *Sum) {
	mu := s.mutex()
	mu.Lock()
	defer mu.Unlock()
	*s = *value
}
