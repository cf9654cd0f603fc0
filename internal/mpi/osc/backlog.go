package osc

import (
	"context"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// Operations take no context, so they cannot wait for credit for long. One that has none joins a backlog,
// and holds its caller back only while the target keeps returning credit.

const (
	// maxCreditWait is the longest that an operation waits.
	maxCreditWait = 50 * time.Millisecond
	// maxBacklog is how many requests a window lets pile up for stalled targets. After that each one waits.
	maxBacklog = 1 << 18
	// maxCopied bounds the operands that a window's backlogs copy. The rest stay in the user's buffers.
	maxCopied = 8 << 20
)

// unsent is a request that waits for credit.
type unsent struct {
	message
	buffer     datatype.Buffer
	operands   []datatype.Buffer
	prev, next *unsent
}

// backlog is a target's unsent requests, in the order of their ids.
type backlog struct {
	first, last    *unsent
	length, copied int
}

// contains reports whether a request is still queued. Only the call that made a request takes it out of order.
func (b *backlog) contains(r *unsent) bool { return r != nil && b.first != nil && b.first.id <= r.id }

// usesBuffers reports whether a request up to an id has one of the user's buffers.
func (b *backlog) usesBuffers(upTo uint64) bool {
	for r := b.first; r != nil && r.id <= upTo; r = r.next {
		if r.buffer.Size() > 0 {
			return true
		}
	}
	return false
}

func (w *Window) enqueue(p *peer, m *message, b datatype.Buffer, operands []datatype.Buffer) *unsent {
	q := &p.backlog
	if m.kind == flush && q.last != nil && q.last.kind == flush {
		q.last.id = m.id // one answer does for both
		return q.last
	}
	r := &unsent{message: *m, buffer: b, prev: q.last}
	// A copy spares a revoke if the epoch's context ends, and small ones cost no more than a reference.
	if m.size <= 32 || w.copied+m.size*max(1, len(operands)) <= maxCopied {
		if r.data = slices.Clone(w.operand(m, b, operands)); m.carriesBuffer() {
			r.buffer = datatype.Buffer{}
		}
	} else {
		r.operands = append(r.operands, operands...)
	}
	if q.last == nil {
		q.first = r
	} else {
		q.last.next = r
	}
	q.last = r
	w.countBacklog(q, 1, len(r.data))
	w.sendBacklog(p)
	return r
}

func (w *Window) dequeue(p *peer, r *unsent) {
	q := &p.backlog
	if r.prev == nil {
		q.first = r.next
	} else {
		r.prev.next = r.next
	}
	if r.next == nil {
		q.last = r.prev
	} else {
		r.next.prev = r.prev
	}
	r.prev, r.next = nil, nil
	w.countBacklog(q, -1, -len(r.data))
}

func (w *Window) countBacklog(q *backlog, requests, bytes int) {
	q.length += requests
	q.copied += bytes
	w.backlogged += requests
	w.copied += bytes
}

// sendBacklog sends what there is credit for, and makes sure that more is coming for the rest.
func (w *Window) sendBacklog(p *peer) {
	for r := p.backlog.first; r != nil && p.hasCredit(); r = p.backlog.first {
		w.dequeue(p, r)
		w.send(p, &r.message, r.buffer, r.operands)
	}
	if p.backlog.first != nil && p.returns.Len() == 0 {
		w.askForCredit(p)
	}
}

// throttle keeps the caller from running ahead of a target that is working.
func (w *Window) throttle(p *peer, r *unsent) {
	if p.stalled && w.backlogged <= maxBacklog {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxCreditWait)
	defer cancel()
	oldest := p.backlog.first
	// An error is for the call that ends the epoch to report.
	_ = w.await(ctx, &w.changed, w.syncErr, []int{p.rank}, func(*peer) bool { return p.backlog.contains(r) })
	p.stalled = oldest != nil && p.backlog.first == oldest
}
