package pml

import (
	"context"
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// An active-message handler that blocked in a send could deadlock with its target's handler. So while a handler
// runs, SendActive copies a message that has no credit, and returns. But the caller could also be another
// goroutine that floods, and the two cannot be told apart. So beyond an allowance a copy waits for earlier ones to
// be sent, and the allowance is raised only if none is.

const (
	leastAllowance = 4 << 20
	allowanceStep  = 2 << 20
	replyTimeout   = 50 * time.Millisecond
)

// replies are the copies that SendActive has made on one context.
type replies struct {
	held   int
	raised int // bytes added to leastAllowance
	gone   Signal
}

func (r *replies) allowed() bool { return r.held < leastAllowance+r.raised }

// SendActive is Send in the Active space, except while a handler runs.
func (c *Context) SendActive(ctx context.Context, b datatype.Buffer, op *p2p.Op) error {
	p := c.replyTarget(ctx, b, op)
	if p != nil && !c.replies.allowed() {
		c.awaitAllowance(ctx)
		p = c.replyTarget(ctx, b, op)
	}
	if p == nil {
		return c.Send(ctx, b, op)
	}
	return c.sendCopy(ctx, p, b, op, &copiedSend{buffered: buffered{account: &c.replies.held}, then: c.replyGone})
}

// replyTarget returns the destination of a message that is to be copied, or nil.
func (c *Context) replyTarget(ctx context.Context, b datatype.Buffer, op *p2p.Op) *peer {
	if !c.handling || ctx.Err() != nil || !fits(b, c.replies.held) {
		return nil
	}
	if p, _ := c.destination(b, op); p != nil && !p.takesEagerly(b) { // Send reports the error
		return p
	}
	return nil
}

func (c *Context) awaitAllowance(ctx context.Context) {
	r := &c.replies
	limited, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	if c.e.Await(limited, r.allowed, &r.gone) != nil && ctx.Err() == nil {
		r.raised = r.held + allowanceStep - leastAllowance
	}
}

// replyGone takes back half of the room that a copy leaves, so that a raised allowance sinks again.
func (c *Context) replyGone(held int) {
	c.replies.raised = max(0, c.replies.raised-held/2)
	c.e.Fire(&c.replies.gone)
}
