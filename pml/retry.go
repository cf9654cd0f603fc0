package pml

import (
	"time"

	"github.com/cenkalti/backoff/v4"
)

// directRetries is how often a get, a put or a registration is tried again before the transfer falls back to the
// next protocol.
const directRetries = 4

// retry spaces out the attempts at one step of a transfer. It is ready when zero.
type retry struct {
	delays backoff.BackOff
	timer  *time.Timer
}

// again has act called after the next delay. It reports false once the retries are used up.
func (r *retry) again(e *Engine, act func()) bool {
	if r.delays == nil {
		r.delays = backoff.WithMaxRetries(newBackoff(200*time.Microsecond, 10*time.Millisecond), directRetries)
	}
	delay := r.delays.NextBackOff()
	if delay != backoff.Stop {
		r.after(e, delay, act)
	}
	return delay != backoff.Stop
}

// after calls act with the lock held, unless stop comes first.
func (r *retry) after(e *Engine, delay time.Duration, act func()) {
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		e.Lock()
		defer e.Unlock()
		if r.timer == timer {
			r.timer = nil
			act()
		}
	})
	r.timer = timer
}

func (r *retry) waiting() bool { return r.timer != nil }

// renew gives the next failure all the retries again.
func (r *retry) renew() { r.delays = nil }

func (r *retry) stop() {
	if r.timer != nil {
		r.timer.Stop()
	}
	r.delays, r.timer = nil, nil
}
