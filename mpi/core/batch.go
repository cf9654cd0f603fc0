//go:build linux

package main

// #include "core.h"
import "C"

import (
	"sync/atomic"
	"time"
)

// batch is nil until the front has used it. front/batch.c says what goes there.
var batch *C.struct_core_batch

// visit is the first thing that a call of the core does.
func visit() {
	if batch.visits++; batch.begun != batch.added {
		beginBatch(true)
	}
}

func beginBatch(mayBeDone bool) {
	begun := uint32(batch.begun)
	for added := atomic.LoadUint32((*uint32)(&batch.added)); begun != added; begun++ {
		post(batch.requests[begun%C.CORE_BATCH], mayBeDone)
	}
	atomic.StoreUint32((*uint32)(&batch.begun), begun)
}

//export core_batch_begin
func core_batch_begin(b *C.struct_core_batch) {
	engine.Lock()
	batch = b
	beginBatch(true)
	if b.watched == 0 {
		b.watched = 1
		go watchBatch(b)
	}
	leave()
}

// watchBatch begins what a program has left in the batch when it went off to compute. It ends once the batch is
// not in use, since an idle rank uses no CPU.
func watchBatch(b *C.struct_core_batch) {
	const period = 10 * time.Millisecond
	for seen, watching := uint32(0), true; watching; {
		time.Sleep(period)
		added := atomic.LoadUint32((*uint32)(&b.added))
		overdue := int32(seen-atomic.LoadUint32((*uint32)(&b.begun))) > 0
		if watching = added != seen; !watching {
			// The front adds, and then looks at this. The pause lets an addition show that has just missed it.
			atomic.StoreUint32((*uint32)(&b.watched), 0)
			time.Sleep(period)
		}
		if seen = added; overdue || !watching {
			engine.Lock()
			beginBatch(false)
			leave()
		}
	}
}
