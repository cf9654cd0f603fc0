package pml

import (
	"context"
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// A handler that waited for its target's handler could be waiting for itself, so while one runs, SendActive
// copies what has no credit. The caller may as well be a goroutine that floods, which nothing tells from the
// handler. So copies beyond an allowance wait for earlier ones to go, and only if none does is it raised.

const (
	leastAllowance = 4 << 20
	allowanceStep  = 2 << 20
	replyPatience  = 50 * time.Millisecond
)

// replies are the copies that SendActive has made on one context.
type replies struct {
	held   int
	raised int // by how much the allowance is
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
	return c.detach(ctx, p, b, op, &detached{buffered: buffered{account: &c.replies.held}, then: c.replyGone})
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
	patient, cancel := context.WithTimeout(ctx, replyPatience)
	defer cancel()
	if c.e.Await(patient, r.allowed, &r.gone) != nil && ctx.Err() == nil {
		r.raised = r.held + allowanceStep - leastAllowance
	}
}

// replyGone takes back half of the room that a copy leaves, so that a raised allowance sinks again.
func (c *Context) replyGone(held int) {
	c.replies.raised = max(0, c.replies.raised-held/2)
	c.e.Fire(&c.replies.gone)
}
