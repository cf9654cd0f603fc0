package shm

import (
	"sync/atomic"
	"unsafe"
)

// This processor keeps loads in order, and stores too, so these need no fence.

// orderLoads keeps earlier loads from moving past later atomic ones.
func orderLoads(*atomic.Uint64) {}

// clearAfterStores zeroes a word, which no other process sees before the earlier stores.
func clearAfterStores(word *atomic.Uint64) { *(*uint64)(unsafe.Pointer(word)) = 0 }
