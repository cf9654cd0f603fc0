package osc

import (
	"maps"
	"slices"

	"github.com/muster-ft/muster/internal/base/reply"
)

// Queued returns the requests that wait for the lock on this rank's memory.
func (w *Window) Queued() []reply.Queued {
	var holders []int
	for _, rank := range slices.Sorted(maps.Keys(w.locks.holders)) {
		holders = append(holders, w.context.Member(rank))
	}
	var queued []reply.Queued
	for c := range w.locks.queue() {
		queued = append(queued, reply.Queued{Comm: w.context.Name(), Member: w.context.Member(c.rank), Holders: holders})
	}
	return queued
}

// Needed returns the member that the window is waiting for, if it is waiting.
func (w *Window) Needed() (member int, waiting bool) {
	return w.context.Member(w.needed), w.context.Changed().Awaited()
}
