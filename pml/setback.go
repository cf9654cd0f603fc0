package pml

import (
	"context"

	"github.com/muster-ft/muster/internal/msg/p2p"
)

// A caller that waits for many requests, and must hear of the first to fail, would have to look at them all after each
// poll. Instead it waits for one at a time, and looks at the rest only after a setback: some request has ended with
// an error, or has become pending.

type setbacks struct {
	count  uint64
	signal Signal
}

func (e *Engine) noteSetback() {
	e.setbacks.count++
	e.Fire(&e.setbacks.signal)
}

// AwaitOrSetback returns once Wait would not block, or the engine's count of setbacks is not seen. It returns that count.
func (h Request) AwaitOrSetback(seen uint64) uint64 {
	r := h.r
	e := r.e
	e.Flush()
	r.failIfSenderClosed()
	if r.pending() {
		e.pollOnce() // a message that has already arrived beats the news of a failure
	}
	r.waiting++
	_ = e.await(context.Background(), r.focus(), func() bool { // that context never ends
		return h.ready() || e.setbacks.count != seen
	}, []*Signal{&r.signal, &e.setbacks.signal})
	r.waiting--
	return e.setbacks.count
}

// Ready reports that the request is not spent, and that Wait would not block. It makes no progress.
func (h Request) Ready() bool { return !h.spent() && h.ready() }

// Succeeded is Ready for a request whose result is no error.
func (h Request) Succeeded() bool { return !h.spent() && h.r.state == finished && h.r.err == nil }

// Result is Wait for a request that is Ready.
func (h Request) Result() (p2p.Status, error) { return h.r.result() }
