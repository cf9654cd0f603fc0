// Package logqueue keeps a user's logger from holding up the library, which logs with the engine's lock
// held and between renewals of the lease. The logger may be slow, block, or call the library.
package logqueue

import (
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/muster-ft/muster/internal/base/fifo"
)

const (
	// maxQueued is how many entries may wait. Later ones are counted and dropped.
	maxQueued = 4096
	// Whoever logs waits for the entry, so that a program which exits on an error has its cause in the log.
	// But all of them together wait only so long in each period.
	patience, period = 20 * time.Millisecond, time.Second
	// syncPatience bounds Sync, which the end of a job waits for.
	syncPatience = time.Second
)

// Wrap returns a logger that passes its entries to l in order, on another goroutine. Its Sync waits for them.
func Wrap(l *zap.Logger) *zap.Logger {
	return l.WithOptions(zap.WrapCore(func(c zapcore.Core) zapcore.Core { return &core{Core: c, queue: &queue{}} }))
}

type core struct {
	zapcore.Core
	queue *queue
}

func (c *core) With(fields []zapcore.Field) zapcore.Core { return &core{c.Core.With(fields), c.queue} }

func (c *core) Check(e zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(e.Level) {
		return checked
	}
	return checked.AddCore(e, c)
}

func (c *core) Write(e zapcore.Entry, fields []zapcore.Field) error {
	start := time.Now()
	written, allowed := c.queue.push(entry{Entry: e, to: c.Core, fields: slices.Clone(fields)}, start)
	if allowed > 0 {
		await(written, allowed)
		c.queue.charge(time.Since(start))
	}
	return nil
}

// Sync leaves the user's own buffers to the user.
func (c *core) Sync() error {
	c.queue.mu.Lock()
	last := c.queue.last
	c.queue.mu.Unlock()
	if last != nil {
		await(last, syncPatience)
	}
	return nil
}

func await(written <-chan struct{}, limit time.Duration) {
	select {
	case <-written:
	case <-time.After(limit):
	}
}

type entry struct {
	zapcore.Entry
	to      zapcore.Core
	fields  []zapcore.Field
	dropped int // while this one waited
	written chan struct{}
}

// queue has a goroutine for as long as it has entries.
type queue struct {
	mu      sync.Mutex
	entries fifo.Queue[entry]
	dropped int
	last    chan struct{} // of the newest entry; nil without the goroutine
	since   time.Time
	waited  time.Duration // since then
}

// push says how long its caller may wait for the entry.
func (q *queue) push(e entry, now time.Time) (written <-chan struct{}, allowed time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.entries.Len() >= maxQueued {
		q.dropped++
		return nil, 0
	}
	if q.last == nil {
		go q.drain()
	}
	e.written = make(chan struct{})
	q.entries.Push(e)
	q.last = e.written
	if now.Sub(q.since) >= period {
		q.since, q.waited = now, 0
	}
	return e.written, patience - q.waited
}

func (q *queue) charge(waited time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waited += waited
}

func (q *queue) pop() (e entry, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.entries.Len() == 0 {
		q.last = nil
		return e, false
	}
	e = q.entries.Pop()
	e.dropped, q.dropped = q.dropped, 0
	return e, true
}

func (q *queue) drain() {
	for e, ok := q.pop(); ok; e, ok = q.pop() {
		e.to.Check(e.Entry, nil).Write(e.fields...)
		if e.dropped > 0 {
			warning := zapcore.Entry{Level: zap.WarnLevel, Time: time.Now(), LoggerName: e.LoggerName, Message: "the logger is too slow, so entries were dropped"}
			e.to.Check(warning, nil).Write(zap.Int("dropped", e.dropped))
		}
		close(e.written)
	}
}
