package pml

import "slices"

// Signal wakes the goroutines that wait for some condition. It is ready when zero.
type Signal struct {
	sleepers []sleeper
	left     int // how many of them may have woken since the list was last cleaned
	done     chan struct{}
}

// sleeper is one sleep of a waiter.
type sleeper struct {
	*waiter
	sleep uint64
}

func (s sleeper) woken() bool { return s.sleep != s.sleeps }

type waiter struct {
	wake     chan struct{}
	watching bool   // it counts among the watchers: it needs prompt progress
	runnable bool   // it has been woken, and has not run yet
	sleeps   uint64 // that have ended
}

// Fire wakes those that wait on s.
func (e *Engine) Fire(s *Signal) {
	if len(s.sleepers) > 0 || s.done != nil {
		e.fire(s)
	}
}

func (e *Engine) fire(s *Signal) {
	e.wakes++
	for _, w := range s.sleepers {
		if w.woken() {
			continue
		}
		if w.watching {
			w.runnable = true
			e.idle.Runnable++
		}
		e.stopWatching(w.waiter)
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
	s.sleepers, s.left = s.sleepers[:0], 0
	if s.done != nil {
		close(s.done)
		s.done = nil
		e.idle.Watchers--
	}
}

func (e *Engine) stopWatching(w *waiter) {
	if w.watching {
		w.watching = false
		e.idle.Watchers--
	}
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Channel returns a channel that is closed already if fired is set, and else when s next fires.
func (e *Engine) Channel(s *Signal, fired bool) <-chan struct{} {
	if fired {
		return closedChannel
	}
	if s.done == nil {
		s.done = make(chan struct{})
		e.idle.Watchers++
	}
	return s.done
}

// leave is called when a sleep ends. Thousands may wait here, so it cleans the list only once half of it may be
// stale.
func (s *Signal) leave() {
	s.left++
	if 2*s.left > len(s.sleepers) {
		s.sleepers, s.left = slices.DeleteFunc(s.sleepers, sleeper.woken), 0
	}
}

// Awaited reports that a goroutine is parked on the signal, or has a channel for it. One that still
// spins has seen traffic within the last few milliseconds, and does not count.
func (s *Signal) Awaited() bool {
	return s.done != nil || slices.ContainsFunc(s.sleepers, func(w sleeper) bool { return !w.woken() && w.watching })
}
