package comm

import (
	"context"

	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// outcome is the end of a call that goes on in the background.
type outcome struct {
	c       *Comm
	done    bool
	err     error
	signal  pml.Signal
	request pml.Request // zero unless one is waiting
}

func (o *outcome) end(err error) {
	o.done, o.err = true, err
	o.c.table.engine.Fire(&o.signal)
	o.completeRequest()
}

func (o *outcome) completeRequest() {
	if o.done && !o.request.Spent() {
		o.request.Complete(o.err)
		o.request = pml.Request{}
	}
}

// Wait returns the call's error, or the context's while it goes on.
func (o *outcome) Wait(ctx context.Context) error {
	if err := o.c.table.engine.Await(ctx, func() bool { return o.done }, &o.signal); err != nil {
		return err
	}
	return o.err
}

// Done returns a channel that is closed when Wait would not block.
func (o *outcome) Done() <-chan struct{} { return o.c.table.engine.Channel(&o.signal, o.done) }

// Request returns the call as a request, which cannot be canceled. It is for one caller.
func (o *outcome) Request(name string) pml.Request {
	request := o.c.Orchestrate(&p2p.Op{Name: name, Rank: p2p.ProcNull, OnCancel: func() {}})
	o.request = request
	o.completeRequest()
	return request
}
