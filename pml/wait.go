package pml

import (
	"cmp"
	"context"
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

func (h Request) ready() bool {
	return h.spent() || h.r.state == finished || h.r.pending() || h.r.wantsBuffer()
}

// Await returns once Wait would not block, or with the context's error. It is not for the zero Request.
func (h Request) Await(ctx context.Context) error {
	r := h.r
	r.e.Flush()
	if h.spent() || r.state == finished {
		return nil
	}
	r.failIfSenderClosed()
	if h.ready() {
		// A message that has already arrived beats the news of a failure.
		r.e.pollOnce()
		if h.ready() {
			return nil
		}
		// The lock may have been released, and the failure acknowledged.
		r.failIfSenderClosed()
	}
	r.waiting++
	err := r.e.await(ctx, r.focus(), h.ready, []*Signal{&r.signal})
	if !h.spent() {
		r.waiting--
	}
	return err
}

// Wait returns the result. The request stays active after the context's error or ErrProcFailedPending.
func (h Request) Wait(ctx context.Context) (p2p.Status, error) {
	if h.spent() {
		return p2p.Status{}, errSpent
	}
	if err := h.Await(ctx); err != nil {
		return p2p.Status{}, h.r.label(err)
	}
	if h.spent() {
		return p2p.Status{}, errSpent
	}
	return h.r.result()
}

// Finish waits for the final result. It withdraws a wildcard that a failure makes pending, and
// cancels the request when ctx ends. Then only a peer that is frozen inside a write to the buffer can keep it
// waiting. Nothing touches the buffer afterwards.
func (h Request) Finish(ctx context.Context) (p2p.Status, error) {
	if h.spent() {
		return p2p.Status{}, nil
	}
	r := h.r
	r.withheld = true
	var ended error
	for {
		if err := h.Await(ctx); err != nil && !h.spent() {
			ended, ctx = err, context.Background()
			r.expire()
		} else if !h.spent() && r.wantsBuffer() {
			r.allocate()
		} else {
			break
		}
	}
	switch {
	case h.spent():
		return p2p.Status{}, nil
	case r.pending():
		r.abort(r.c.unacknowledged(fault.ErrProcFailed))
		if r.state == draining {
			return h.Finish(ctx)
		}
	case r.expired && errors.Is(r.err, fault.ErrCanceled) && !errors.Is(r.err, errRetracted):
		r.err = cmp.Or(ended, ctx.Err(), r.err)
	}
	return r.result()
}

// Test makes progress, and returns the result if Wait would not block. It reports whether that is final.
func (h Request) Test() (p2p.Status, bool, error) {
	if h.spent() {
		return p2p.Status{}, false, errSpent
	}
	r := h.r
	r.e.Flush()
	if !h.spent() && r.state != finished {
		if r.canNeverMatch() && r.c.pollTimedOut(r.Rank) {
			r.failIfSenderClosed()
		}
		r.e.pollOnce()
	}
	switch {
	case h.spent():
		return p2p.Status{}, false, errSpent
	case !h.ready():
		return p2p.Status{}, false, nil
	}
	final := r.state == finished
	status, err := r.result()
	return status, final, err
}

// Done returns a channel that is closed when Wait would not block. The zero Request needs no lock.
func (h Request) Done() <-chan struct{} {
	if h.spent() {
		return closedChannel
	}
	h.r.e.Flush()
	if !h.r.isUsers() {
		h.r.failIfSenderClosed()
	}
	return h.r.e.Channel(&h.r.signal, h.ready())
}

// WaitAny waits for one of n requests of this engine, and returns its index, or -1 if all are spent.
func (e *Engine) WaitAny(ctx context.Context, n int, at func(int) Request) (int, p2p.Status, error) {
	chosen := -1
	// A finished request comes before a pending one, which would otherwise hide it for ever.
	ready := func() bool {
		live := false
		chosen = -1
		for i := range n {
			switch h := at(i); {
			case h.spent():
			case h.r.state == finished:
				chosen = i
				return true
			case chosen < 0 && h.r.pending():
				chosen = i
			default:
				live = true
			}
		}
		return chosen >= 0 || !live
	}
	e.Flush()
	if !ready() || chosen >= 0 && at(chosen).r.state != finished {
		var few [8]*Signal
		signals := few[:0]
		for i := range n {
			if h := at(i); !h.spent() {
				h.r.canNeverMatch() // for its effect: each sender gets a link, over which its departure is heard
				signals = append(signals, &h.r.signal)
			}
		}
		e.pollOnce()
		decided := func() bool { return ready() || e.noneCanMatch(n, at) }
		for !ready() {
			if err := e.await(ctx, focus{}, decided, append(signals, &e.departures)); err != nil {
				return -1, p2p.Status{}, err
			}
			for i := 0; i < n && !ready(); i++ {
				if h := at(i); !h.spent() {
					h.r.failIfSenderClosed()
				}
			}
		}
	}
	if chosen < 0 {
		return -1, p2p.Status{}, nil
	}
	status, err := at(chosen).r.result()
	return chosen, status, err
}
