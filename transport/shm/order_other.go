//go:build linux && !amd64

package shm

import "sync/atomic"

// orderLoads keeps earlier loads from moving past later atomic ones.
func orderLoads(own *atomic.Uint64) { own.Add(0) }

// clearAfterStores zeroes a word, which no other process sees before the earlier stores.
func clearAfterStores(word *atomic.Uint64) { word.Store(0) }
