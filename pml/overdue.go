package pml

import (
	"slices"
	"time"
)

// When its context.Context ends a request is canceled. It then has cancelGrace in which to end with its peer's
// help, as it nearly always does. After that forceCancel ends it without the peer: see retract.go for sends and
// unwind.go for receives.

const (
	cancelGrace = 30 * time.Millisecond
	// reclaimInterval is how often a receiver tries to take back a buffer that a peer is writing to.
	reclaimInterval = 2 * time.Millisecond
	// spillBudget bounds the memory that stands in for the buffers of canceled calls.
	spillBudget = 32 << 20
)

type overdue struct {
	request Request
	at      time.Duration
}

// after calls act with the lock held, once delay has passed.
func (e *Engine) after(delay time.Duration, act func()) {
	time.AfterFunc(delay, func() {
		e.Lock()
		defer e.Unlock()
		act()
	})
}

// expire cancels a request, and sees to it that it ends soon whatever its peer does.
func (r *request) expire() {
	if r.expired || r.state == finished {
		return
	}
	r.expired = true
	r.cancel()
	if r.state == sending || r.state == receiving || r.state == filling {
		c := r.c
		c.overdue.Push(overdue{r.handle(), r.e.now() + cancelGrace})
		if c.overdue.Len() == 1 {
			r.e.after(cancelGrace, c.endOverdue)
		}
	}
}

func (c *Context) endOverdue() {
	e := c.e
	// Poll first: the peer may have answered in time, while this process was not running.
	if e.err == nil {
		e.notePolling()
		e.pollAll(true)
	}
	var due []Request
	now := e.now()
	for c.overdue.Len() > 0 && c.overdue.Front().at < now+cancelGrace/4 {
		due = append(due, c.overdue.Pop().request)
	}
	if c.overdue.Len() > 0 {
		e.after(c.overdue.Front().at-now, c.endOverdue)
	}
	// The newest goes first, since a match that is undone takes the later ones with it.
	for _, h := range slices.Backward(due) {
		if !h.spent() {
			h.r.forceCancel()
		}
	}
}

func (r *request) forceCancel() {
	switch r.state {
	case sending:
		r.out.forceCancel()
	case receiving:
		r.message.abandoned = true
		r.message.unwind()
	case filling:
		r.e.known(r.c.members[r.Rank]).stopFilling(r)
	case finished, connecting, flushing, refused, posted, draining, orchestrated:
	}
}
