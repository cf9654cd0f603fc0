package pml

import (
	"cmp"
	"fmt"

	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/trace"
)

// The hooks of the trace. Those on the path of a message are a test that is inlined, and the work is
// apart. While there is a trace the express paths are closed, so they need no hooks.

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

func (r *request) beginSpan(kind string) {
	args := trace.Args{Comm: r.c.Name()}
	if r.Rank >= 0 && r.Rank < len(r.c.members) {
		args.Peer = new(r.c.members[r.Rank])
	}
	if r.Tag >= 0 && r.OnCancel == nil {
		args.Tag = new(r.Tag)
	}
	r.span = new(r.e.cfg.Trace.Begin(cmp.Or(r.Name, kind), args))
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

func (t *incoming) request() *request { return t.r }
func (t *outgoing) request() *request { return t.r }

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
