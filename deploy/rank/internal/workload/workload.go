// Package workload is the program that the ranks run under faults. It uses only the public API, and
// reports all that it does as events for package history to judge.
package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// tick paces the messages to each peer and the rounds of agreement. It leaves the CPU mostly idle, so
// that several clusters can share a small machine.
const tick = 100 * time.Millisecond

// Config configures a rank.
type Config struct {
	// Seed decides the messages, the flags and the revokes. All ranks pass the same.
	Seed uint64
	// Stop asks, when it is closed at any rank, that all of them finish.
	Stop <-chan struct{}
	// Record takes the events, one at a time.
	Record func(history.Event)
}

type rank struct {
	Config
	world *ft.Comm
	// finished is closed when the ranks have agreed to stop.
	finished chan struct{}
	mu       sync.Mutex
}

// Run works until the ranks agree to stop, and closes the job. The last event says how it ended.
func Run(ctx context.Context, job *ft.Job, cfg Config) error {
	r := &rank{Config: cfg, world: job.World(), finished: make(chan struct{})}
	r.record(history.Event{Kind: history.Joined})
	var watcher sync.WaitGroup
	watcher.Go(func() { r.watch(ctx) })

	err := r.work(ctx)
	if err == nil {
		r.record(history.Event{Kind: history.Closing, Ranks: r.world.Failed()})
		err = job.Close(ctx)
	}
	last := history.Event{Kind: history.Closed, At: history.Now()}
	switch {
	case errors.Is(err, ft.ErrFenced):
		last.Kind, last.Text = history.Fenced, cmp.Or(context.Cause(job.Context()), err).Error()
	case err != nil:
		last.Kind, last.Text = history.Crashed, err.Error()
	}
	r.record(last)
	err = errors.Join(err, job.Leave(ctx))
	watcher.Wait()
	return err
}

// work returns the first error of the rounds, the senders and the receivers.
func (r *rank) work(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var tasks sync.WaitGroup
	start := func(task func() error) {
		tasks.Go(func() {
			if err := task(); err != nil {
				fail(err)
			}
		})
	}
	for peer := range r.world.Size() {
		if peer != r.world.Rank() {
			start(func() error { return r.send(ctx, peer) })
			start(func() error { return r.receive(ctx, peer) })
		}
	}
	start(func() error { return r.rounds(ctx) })
	tasks.Wait()
	return context.Cause(ctx)
}

func (r *rank) watch(ctx context.Context) {
	for f := range r.world.Failures(ctx) {
		ago := time.Since(f.At) // first, so that a delay between the two readings makes it seem later
		r.record(history.Event{Kind: history.Verdict, At: history.Now() - ago, Peer: f.Rank, Text: f.Cause.String()})
	}
}

func (r *rank) record(e history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.Rank = r.world.Rank(); e.At == 0 {
		e.At = history.Now()
	}
	r.Record(e)
}

// pace waits for the next tick of the host's clock, so that the ranks wake together and seldom.
func pace(ctx context.Context) error {
	select {
	case <-time.After(tick - history.Now()%tick):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("between ticks: %w", ctx.Err())
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
