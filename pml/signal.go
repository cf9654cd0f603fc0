package pml

import "slices"

// Signal wakes the goroutines that wait for some condition. It is ready when zero.
type Signal struct {
	waiters []*waiter
	done    chan struct{}
}

type waiter struct {
	wake     chan struct{}
	watching bool
	roused   bool
}

// Fire wakes those that wait on s.
func (e *Engine) Fire(s *Signal) {
	if len(s.waiters) > 0 || s.done != nil {
		e.fire(s)
	}
}

func (e *Engine) fire(s *Signal) {
	e.wakes++
	for _, w := range s.waiters {
		if w.watching {
			w.roused = true
			e.roused++
		}
		e.stopWatching(w)
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
	if s.done != nil {
		close(s.done)
		s.done = nil
		e.watchers--
	}
}

func (e *Engine) stopWatching(w *waiter) {
	if w.watching {
		w.watching = false
		e.watchers--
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
		e.watchers++
	}
	return s.done
}

func (s *Signal) remove(w *waiter) {
	for i, other := range s.waiters {
		if other == w {
			last := len(s.waiters) - 1
			s.waiters[i], s.waiters[last] = s.waiters[last], nil
			s.waiters = s.waiters[:last]
			return
		}
	}
}

// Awaited reports that a goroutine is parked on the signal, or has a channel for it. One that still
// spins has seen traffic within the last few milliseconds, and does not count.
func (s *Signal) Awaited() bool {
	return s.done != nil || slices.ContainsFunc(s.waiters, func(w *waiter) bool { return w.watching })
}
