package resilient

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// Flush returns once the last Save is on storage, however recent the write before it. If it could not be written
// the error says why; the checkpoint in memory is unharmed, and the job can go on. With no [Config.Dir] it does nothing.
func (e *Epoch) Flush(ctx context.Context) error {
	return e.call(ctx, "Flush", func() error {
		if e.archive == nil {
			return nil
		}
		if !e.placed {
			if _, _, err := e.checkpoint(ctx, &report{call: flushing}); err != nil {
				return err
			}
		}
		return e.flusher.flush(ctx)
	})
}

// A flusher writes an epoch's versions to storage in the background, in rounds that all ranks' flushers go through
// together. Each round takes the newest version, so a slow store skips some and never holds up a Save.
// It is nil if there is no archive.
type flusher struct {
	*archive
	pool  *pool
	comm  *ft.Comm
	epoch int
	// lifetime is the epoch's.
	lifetime context.Context
	// gate is full while the flushers choose a version. No call of the epoch begins meanwhile.
	gate chan struct{}

	state   sync.Mutex
	changed chan struct{} // closed and replaced at each change of what follows
	latest  *snapshot
	hurry   int // the sequence of the last version that somebody waits for
	last    outcome
	stopped error
}

// An outcome is that of a round.
type outcome struct {
	round, sequence int
	err             error
	told            bool // flush has returned err
}

func startFlusher(ctx context.Context, a *archive, p *pool, c *ft.Comm, epoch int) *flusher {
	f := &flusher{archive: a, pool: p, comm: c, epoch: epoch, lifetime: ctx, gate: make(chan struct{}, 1), changed: make(chan struct{})}
	a.flushers.Go(func() {
		err := f.run(ctx)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		f.update(func() {
			f.stopped = err
			f.latest.release(p)
			f.latest = nil
		})
	})
	return f
}

func (f *flusher) update(change func()) {
	f.state.Lock()
	defer f.state.Unlock()
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

// await returns once ready, which is called with the lock held, or once the timer, which may be nil, has fired.
func (f *flusher) await(ctx context.Context, timer <-chan time.Time, ready func() bool) error {
	for {
		f.state.Lock()
		done, changed := ready(), f.changed
		f.state.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-timer:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-f.lifetime.Done():
			return context.Cause(f.lifetime)
		}
	}
}

// offer takes a version that all ranks have.
func (f *flusher) offer(v *version) {
	if f == nil {
		return
	}
	f.update(func() {
		if f.stopped != nil {
			return
		}
		f.latest.release(f.pool)
		f.latest = newSnapshot(v, f.comm.Rank())
		if v.stored.Load() {
			f.last.sequence = v.id.sequence
		}
	})
}

// admit holds up a call while the flushers choose. It refuses all calls once another job has the place.
func (f *flusher) admit(ctx context.Context) error {
	if f == nil {
		return nil
	}
	select {
	case f.gate <- struct{}{}:
		<-f.gate
	case <-ctx.Done():
		return ctx.Err()
	}
	f.state.Lock()
	defer f.state.Unlock()
	if errors.Is(f.stopped, storage.ErrSuperseded) {
		return f.stopped
	}
	return nil
}

// flush waits for the outcome of the latest version. A failure that it has already told of calls for another try.
func (f *flusher) flush(ctx context.Context) (err error) {
	if f == nil {
		return nil
	}
	var sequence, round int
	f.update(func() {
		if f.latest != nil {
			sequence = f.latest.id.sequence
		}
		if f.last.told {
			round = f.last.round + 1
		}
		if f.last.sequence < sequence || f.last.told {
			f.hurry = sequence
		}
	})
	if waitErr := f.await(ctx, nil, func() bool {
		if f.stopped == nil && (f.last.sequence < sequence || f.last.round < round) {
			return false
		}
		if err = f.stopped; sequence > 0 && f.last.sequence >= sequence && f.last.round >= round {
			err, f.last.told = f.last.err, f.last.err != nil
		}
		return true
	}); waitErr != nil {
		return waitErr
	}
	return err
}

// finish is a flush after which no other will come, so an old failure is not the last word.
func (f *flusher) finish(ctx context.Context) error {
	err := f.flush(ctx)
	if err != nil && ctx.Err() == nil {
		err = f.flush(ctx)
	}
	return err
}

// run ends with the epoch, or when another job has taken the place.
func (f *flusher) run(ctx context.Context) error {
	retries := backoff.NewExponentialBackOff(backoff.WithInitialInterval(time.Second), backoff.WithMaxInterval(30*time.Second),
		backoff.WithRandomizationFactor(0), backoff.WithMaxElapsedTime(0))
	pause := f.every
	for round := 1; ; round++ {
		if err := f.awaitTurn(ctx, pause); err != nil {
			return err
		}
		s, reused, err := f.choose(ctx)
		if err != nil {
			return err
		}
		failure, err := f.write(ctx, storage.ID{Generation: f.generation, Epoch: f.epoch, Sequence: round}, s, reused)
		if err != nil {
			return err
		}
		if failure == nil {
			pause = f.every
			retries.Reset()
			s.stored.Store(true)
		} else {
			pause = retries.NextBackOff()
			if f.comm.Rank() == leader {
				f.log.Error("could not write a checkpoint", zap.Int("step", s.step), zap.Error(failure))
			}
		}
		if errors.Is(failure, storage.ErrSuperseded) {
			return failure
		}
		f.update(func() {
			f.last = outcome{round: round, sequence: s.id.sequence, err: failure}
			if f.hurry <= s.id.sequence {
				f.hurry = 0
			}
		})
	}
}

// awaitTurn waits for a version that is not on storage, and then for the time to write it.
func (f *flusher) awaitTurn(ctx context.Context, pause time.Duration) error {
	if err := f.await(ctx, nil, func() bool {
		return f.latest != nil && (f.latest.id.sequence > f.last.sequence || f.last.err != nil)
	}); err != nil {
		return err
	}
	f.mu.Lock()
	lastWrite := f.lastWrite
	f.mu.Unlock()
	wait := time.Until(lastWrite.Add(pause))
	if lastWrite.IsZero() || wait <= 0 {
		return nil
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	return f.await(ctx, timer.C, func() bool { return f.hurry > 0 })
}

// choose takes the newest version that any rank has. With the gate shut a rank that lacks it is in the call that
// makes it, and goes no further. reused is nil unless the version's constants are on storage.
func (f *flusher) choose(ctx context.Context) (s *snapshot, reused *storedConstants, err error) {
	if err := f.comm.Barrier(ctx); err != nil {
		return nil, nil, err
	}
	f.gate <- struct{}{}
	defer func() { <-f.gate }()
	s = f.takeLatest()
	f.mu.Lock()
	older := f.constants[0]
	f.mu.Unlock()
	if f.comm.Rank() != leader {
		older = storedConstants{}
	}
	all := [...]int{s.id.sequence, older.from.epoch, older.from.sequence}
	err = f.comm.Allreduce(ctx, ft.Slice(all[:]), ft.Slice(all[:]), ft.Max)
	if err == nil && s.id.sequence < all[0] {
		if err = f.await(ctx, nil, func() bool { return f.latest.id.sequence >= all[0] }); err == nil {
			s.release(f.pool)
			s = f.takeLatest()
		}
	}
	if err != nil {
		s.release(f.pool)
		return nil, nil, err
	}
	if s.parts[constant] != nil && s.constantsFrom == (versionID{all[1], all[2]}) {
		reused = &older
	}
	return s, reused, nil
}

func (f *flusher) takeLatest() *snapshot {
	f.state.Lock()
	defer f.state.Unlock()
	f.latest.retain()
	return f.latest
}
