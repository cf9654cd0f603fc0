package pml

import (
	"cmp"
	"fmt"

	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/trace"
)

// The hooks of the trace. Those on the path of a message are one inlined test, with the work in another function.
// A trace never changes which path a message takes.

// expressPath marks the steps that express.go has done.
const expressPath = "express"

// Name is how traces and reports show the context. It is the same at all its members.
func (c *Context) Name() string { return fmt.Sprintf("%#x", c.id) }

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// tracePosted names the request after its call or, if it is part of one, after its kind.
func (r *request) tracePosted(kind string) {
	if r.e.cfg.Trace != nil {
		r.beginSpan(kind)
	}
}

// beginSpan is not inlined, so that tracePosted is.
//
//go:noinline
func (r *request) beginSpan(kind string) { r.span = new(r.c.beginSpan(&r.Op, kind, "")) }

func (r *request) traceExpressPosted() { r.span = new(r.c.beginSpan(&r.Op, "receive", expressPath)) }

func (c *Context) beginSpan(op *p2p.Op, kind, path string) trace.Span {
	args := trace.Args{Comm: c.Name(), Path: path}
	if op.Rank >= 0 && op.Rank < len(c.members) {
		args.Peer = new(c.members[op.Rank])
	}
	if op.Tag >= 0 && op.OnCancel == nil {
		args.Tag = new(op.Tag)
	}
	return c.e.cfg.Trace.Begin(cmp.Or(op.Name, kind), args)
}

// traceSent records the whole life of an eager send that was over before it needed a request.
func (c *Context) traceSent(op *p2p.Op, size int, path string) {
	span := c.beginSpan(op, "send", path)
	c.e.cfg.Trace.Step(span, "protocol", trace.Args{Protocol: eagerProtocol(size).String(), Path: path})
	c.e.cfg.Trace.End(span, trace.Args{Bytes: new(size)})
}

// traceQueued begins the span of an eager send that waits in the outbox.
func (r *request) traceQueued(size int) {
	r.status.Bytes = size
	r.beginSpan("send")
	r.writeStep("protocol", eagerProtocol(size), nil)
}

// traceExpressSend defers the record until the lock is released. SendExpress is not told the name of its call,
// which is Send unless Sent follows.
func (c *Context) traceExpressSend(rank, tag, size int) {
	op := &p2p.Op{Name: "Send", Rank: rank, Tag: tag}
	c.e.expressCall = &op.Name
	c.e.later(func() { c.traceSent(op, size, expressPath) })
}

func (r *request) traceExpressDelivery() {
	size := r.status.Bytes
	r.traceMatched(size)
	r.e.cfg.Trace.Step(*r.span, "protocol", trace.Args{Protocol: eagerProtocol(size).String(), Path: expressPath})
}

func (r *request) traceMatched(size int) {
	r.e.cfg.Trace.Step(*r.span, "matched", trace.Args{Peer: new(r.c.members[r.Rank]), Tag: new(r.status.Tag), Bytes: new(size)})
}

// traceStep records the choice of a protocol, a retry of it, or a fallback to it.
func (r *request) traceStep(step string, protocol cost.Protocol, cause error) {
	if r.span != nil {
		r.writeStep(step, protocol, cause)
	}
}

func (r *request) writeStep(step string, protocol cost.Protocol, cause error) {
	r.e.cfg.Trace.Step(*r.span, step, trace.Args{Protocol: protocol.String(), Error: errorText(cause)})
}

func (r *request) traceDone(err error) {
	args := trace.Args{Error: errorText(err)}
	if err == nil && r.OnCancel == nil {
		args.Bytes = new(r.status.Bytes)
	}
	r.e.cfg.Trace.End(*r.span, args)
	r.span = nil
}

func (m *Message) traceUnexpected() {
	args := trace.Args{Comm: m.c.Name(), Peer: new(m.from.id), Tag: new(int(m.envelope.Tag)), Bytes: new(m.size)}
	m.c.e.cfg.Trace.Note("unexpected", args)
}

func (p *peer) traceFailed() {
	p.e.mark("rank failed", trace.Args{Peer: new(p.id), Cause: p.cause.String()})
}

func (r *rail) traceDown(err error) {
	r.p.e.mark("rail down", trace.Args{Peer: new(r.p.id), Transport: r.Transport, Rail: r.Local, Error: errorText(err)})
}

func (c *Context) traceRevoked()     { c.e.mark("revoked", trace.Args{Comm: c.Name()}) }
func (e *Engine) traceEnd(err error) { e.mark("ended", trace.Args{Cause: errorText(err)}) }

func (e *Engine) mark(name string, args trace.Args) {
	if e.cfg.Trace != nil {
		e.cfg.Trace.Mark(name, args)
	}
}
