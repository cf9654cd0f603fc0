package coll

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// Passing a step to another goroutine costs many times what a small collective does. So the caller of a
// blocking collective applies its own operator, still unlocked, once that has proved to be brief.

// caller is a goroutine that waits in Run.
type caller struct {
	offload *offload // for it to do
	gone    bool
}

// Run is Start and Finish.
func (g *Group) Run(ctx context.Context, call *Call) error {
	op := call.Op.Callback()
	if op == nil || !op.OnCaller && !op.Pace.Brief(1) {
		_, err := g.start(call, nil, op == nil).Finish(ctx)
		return err
	}
	c := &caller{}
	request := g.start(call, c, false)
	for request.AwaitCondition(ctx, func() bool { return c.offload != nil }) {
		g.applyHere(c, op)
		if ctx.Err() != nil {
			op.Pace.Forget() // it may be why
		}
	}
	c.gone = true
	_, err := request.Finish(ctx)
	return err
}

func (g *Group) applyHere(c *caller, op *datatype.Custom) {
	engine, e, returned := g.owner.Engine(), c.offload, false
	c.offload = nil
	engine.Unlock()
	defer func() {
		engine.Lock()
		g.pool.nextTurn(op)
		e.finish()
		if !returned { // the operator has ended this goroutine
			engine.Unlock()
		}
	}()
	e.apply(op, false)
	returned = true
}
