package resilient

import (
	"sync"
	"sync/atomic"
)

// priority lets a Save have the core and the memory's bandwidth, while a write to storage stands still.
type priority struct {
	copying sync.Mutex
	saving  atomic.Bool
	// pauses is how often the write may still do so. A program that does little but Save would starve it.
	pauses atomic.Int32
}

func (p *priority) beginWrite() { p.pauses.Store(4) }

func (p *priority) pause() {
	if p.saving.Load() && p.pauses.Add(-1) >= 0 {
		p.copying.Lock()
		defer p.copying.Unlock()
	}
}

// holdWrites lasts until resume is called.
func (a *archive) holdWrites() (resume func()) {
	if a == nil {
		return func() {}
	}
	p := &a.priority
	p.copying.Lock()
	p.saving.Store(true)
	return func() {
		p.saving.Store(false)
		p.copying.Unlock()
	}
}
