package datatype

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// Pace is what is known of an operator's speed. It is safe for concurrent use.
type Pace struct {
	reach atomic.Int64 // the bytes that take no longer than brief

	mu      sync.Mutex
	calls   int     // since reach was set
	slowest float64 // of those, in seconds for a byte
}

const (
	brief       = 10 * time.Millisecond
	sampleCalls = 32
)

// Record notes how long a call took.
func (p *Pace) Record(bytes int, took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slowest = max(p.slowest, took.Seconds()/float64(bytes))
	p.calls++
	if p.calls == sampleCalls {
		p.reach.Store(int64(min(brief.Seconds()/p.slowest, math.MaxInt32)))
		p.calls, p.slowest = 0, 0
	}
}

// Brief reports whether the latest sample shows that so many bytes take little time.
func (p *Pace) Brief(bytes int) bool { return int64(bytes) <= p.reach.Load() }

// Forget waits for a new sample.
func (p *Pace) Forget() { p.reach.Store(0) }
