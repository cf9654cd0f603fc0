package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/muster-ft/muster/internal/host/sys"
)

const (
	// silenceLimit is how long a job must have written no heartbeat to lose its claim.
	silenceLimit = 10 * time.Second
	watchPeriod  = 250 * time.Millisecond
)

// Claim takes the place for a job, and creates it if need be. job is a token that no other job has.
// If the newest claim has that token, its generation is returned. processes is as for Hold.
func (s *Store) Claim(ctx context.Context, job string, processes []sys.Process) (generation int, err error) {
	if generation, err = s.claim(ctx, &owner{job: job, processes: processes}); err != nil {
		return 0, s.wrap(err)
	}
	s.remember(generation, job)
	return generation, nil
}

func (s *Store) claim(ctx context.Context, self *owner) (int, error) {
	l, err := s.list(ctx)
	if err != nil {
		return 0, err
	}
	for _, id := range l.versions {
		if _, err := s.manifest(ctx, id); err != nil && !errors.Is(err, ErrDamaged) {
			return 0, err
		}
	}
	last := l.generation
	if l, err = s.awaitEnd(ctx, l, self.job); err != nil {
		return 0, err
	}
	if l.generation == last {
		if ours, err := s.claimedBy(ctx, l, self.job); err != nil || ours {
			return last, err
		}
		// The name may be taken by an earlier try of our own, and the file is missing if a later job has pruned it.
		failure := s.put(ctx, claimOf(last+1), Bytes(self.encode()), Exclusive)
		if failure != nil && !errors.Is(failure, fs.ErrExist) && !errors.Is(failure, fs.ErrNotExist) {
			return 0, failure
		}
		if l, err = s.list(ctx); err != nil {
			return 0, err
		}
		if l.generation <= last {
			return 0, cmp.Or(failure, fmt.Errorf("%s is not listed after it was written", claimOf(last+1)))
		}
	}
	ours, err := s.claimedBy(ctx, l, self.job)
	if err == nil && !ours {
		err = fmt.Errorf("%w, which has just claimed it", ErrBusy)
	}
	return l.generation, err
}

// claimedBy reports that the newest claim is this job's.
func (s *Store) claimedBy(ctx context.Context, l *listing, job string) (bool, error) {
	o, err := s.ownerIfWhole(ctx, l, claimOf(l.generation))
	return o != nil && o.job == job, err
}

// ownerIfWhole returns nil for a file that is missing or damaged.
func (s *Store) ownerIfWhole(ctx context.Context, l *listing, f file) (*owner, error) {
	if !l.has(f) {
		return nil, nil
	}
	o, err := s.owner(ctx, f)
	if errors.Is(err, ErrDamaged) {
		return nil, nil
	}
	return o, err
}

// awaitEnd returns once the newest generation is over, or is this job's, or is no longer the newest.
func (s *Store) awaitEnd(ctx context.Context, l *listing, job string) (*listing, error) {
	generation := l.generation
	claim, err := s.ownerIfWhole(ctx, l, claimOf(generation))
	if err != nil || claim != nil && claim.job == job {
		return l, err
	}
	var firstChange, lastChange time.Time
	counts := map[file]uint64{}
	for l.generation == generation && !l.has(releaseOf(generation)) {
		began := time.Now()
		heartbeats := l.where(func(f stored) bool { return f.kind == heartbeatFile && f.id.Generation == generation })
		if len(heartbeats) == 0 && !l.has(claimOf(generation)) {
			break // only its versions were copied here
		}
		latest, changed, err := s.readHeartbeats(ctx, l, heartbeats, counts)
		if len(heartbeats) == 0 {
			latest = claim
		}
		switch {
		case err != nil || latest.gone():
			return l, err
		case lastChange.IsZero():
			lastChange = time.Now()
		case changed && firstChange.IsZero():
			// One change may be the last act of a job that is being killed.
			firstChange, lastChange = time.Now(), time.Now()
		case changed && began.Sub(firstChange) > heartbeatPeriod/2:
			return nil, fmt.Errorf("%w, which is still running: end it, or give this job a place of its own", ErrBusy)
		case changed:
			lastChange = time.Now()
		case began.Sub(lastChange) >= silenceLimit:
			return l, nil
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting to learn whether the last job is over: %w", context.Cause(ctx))
		case <-time.After(watchPeriod):
		}
		if l, err = s.list(ctx); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// readHeartbeats updates counts, and returns a whole heartbeat of the latest epoch, if there is one.
func (s *Store) readHeartbeats(ctx context.Context, l *listing, files []stored, counts map[file]uint64) (latest *owner, changed bool, err error) {
	epoch := -1
	for _, f := range files {
		o, err := s.ownerIfWhole(ctx, l, f.file)
		if err != nil {
			return nil, false, err
		}
		if f.id.Epoch > epoch || f.id.Epoch == epoch && latest == nil {
			epoch, latest = f.id.Epoch, o
		}
		if o != nil && o.count != counts[f.file] {
			counts[f.file], changed = o.count, true
		}
	}
	return latest, changed, nil
}

// Check fails if this host does not see the claim that another rank has made.
func (s *Store) Check(ctx context.Context, generation int, job string) error {
	const advice = "every rank must see the same files there, as on a shared file system"
	// A file system's client may take a moment to see what another has written.
	err := backoff.Retry(func() error {
		o, err := s.owner(ctx, claimOf(generation))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			// A listing makes an NFS client forget that the file was missing.
			if l, err := s.list(ctx); err == nil && l.generation > generation && l.has(claimOf(l.generation)) {
				return backoff.Permanent(fmt.Errorf("this host sees the claim of another job, and not that of this one: %s", advice))
			}
			return fmt.Errorf("this host does not see %s, which another rank has written: %s", claimOf(generation), advice)
		case err == nil && o.job != job:
			err = fmt.Errorf("on this host %s is that of another job: %s", claimOf(generation), advice)
		}
		return backoff.Permanent(err)
	}, pauses(ctx))
	if err == nil {
		s.remember(generation, job)
	}
	return s.wrap(err)
}

// Release says that a generation's job is over, so that the next Claim need not wait. Any ranks may call it.
func (s *Store) Release(ctx context.Context, generation int) error {
	// The name says it all, and an empty file fits on a full disk.
	return s.wrap(s.put(ctx, releaseOf(generation), Bytes(nil), Volatile))
}

func (s *Store) remember(generation int, job string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.generation, s.job = generation, job
}

// checkOwner fails with ErrSuperseded if the place is no longer that of a generation.
func (s *Store) checkOwner(ctx context.Context, l *listing, generation int) error {
	if l.generation > generation {
		return fmt.Errorf("%w, of generation %d", ErrSuperseded, l.generation)
	}
	s.mu.Lock()
	known, job := s.generation == generation, s.job
	s.mu.Unlock()
	if !known {
		return nil
	}
	// If somebody empties the place, the next job counts from 1 again.
	o, err := s.ownerIfWhole(ctx, l, claimOf(generation))
	if o != nil && o.job != job {
		return fmt.Errorf("%w, after the place was emptied", ErrSuperseded)
	}
	return err
}
