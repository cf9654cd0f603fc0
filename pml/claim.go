package pml

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// claim is the part of a receive that has no buffer until it has matched. Being posted like any other, it
// is the only one that its message wakes.
type claim struct {
	// probes is set if it wants the message itself.
	probes  bool
	message *Message

	limit  int
	data   []byte
	wanted int // bytes that its goroutine is to allocate
}

// Mprobe waits for a matching user message, and takes it out of matching: only its Receive can get it. The
// message is nil for ProcNull. It fails as Recv does.
func (c *Context) Mprobe(ctx context.Context, op *p2p.Op) (*Message, error) {
	claim := &claim{probes: true}
	r := c.newRequest(op)
	r.claim = claim
	_, err := r.post(datatype.Buffer{}).Finish(ctx)
	return claim.message, err
}

// RecvBytes receives a user message into new memory. One of more than limit bytes is ErrTruncated.
func (c *Context) RecvBytes(ctx context.Context, op *p2p.Op, limit int) ([]byte, p2p.Status, error) {
	claim := &claim{limit: limit}
	r := c.newRequest(op)
	r.claim = claim
	r.tracePosted("receive")
	status, err := r.post(datatype.Buffer{}).Finish(ctx)
	return claim.data, status, err
}

// handOver finishes the Mprobe that has matched.
func (m *Message) handOver() {
	m.leaveLine()
	r := m.part()
	m.claimed, r.claim.message = true, m
	r.finish(nil)
}

// findBuffer reports false if the memory is too much to clear under the lock.
func (r *request) findBuffer(size int) bool {
	claim := r.claim
	if size > claim.limit {
		size = 0
	}
	switch {
	case size == len(claim.data):
	case size <= datatype.PieceBytes:
		claim.data = make([]byte, size)
	default:
		claim.wanted = size
		r.e.Fire(&r.signal)
		return false
	}
	r.buffer = datatype.Bytes(claim.data)
	return true
}

func (r *request) wantsBuffer() bool { return r.claim != nil && r.claim.wanted > 0 }

// allocate releases the lock meanwhile.
func (r *request) allocate() {
	claim, size := r.claim, r.claim.wanted
	r.e.Unlock()
	data := make([]byte, size)
	r.e.Lock()
	// The match may have been undone, and another made that has its buffer already.
	if claim.wanted = 0; r.message != nil && r.message.size > datatype.PieceBytes && r.message.size != len(claim.data) {
		claim.data = data
		r.message.advance()
	}
}

// Claim takes a probed message out of matching. Only Receive can get it then.
func (m *Message) Claim() {
	m.entry.Remove()
	m.matched, m.claimed = true, true
}

// Receive begins the receive of a claimed message. The buffer has been checked. The message must not be
// used again, unless Finish has given its context's error. It is ErrCanceled if the sender has taken it back.
func (m *Message) Receive(b datatype.Buffer, op *p2p.Op) Request {
	c := m.c
	op.Rank = int(m.envelope.Source)
	r := c.newRequest(op)
	r.tracePosted("receive")
	h := r.handle()
	err := c.damage(op.Space)
	switch {
	case c.e.closing:
		err = c.Usable()
	case err != nil:
	case m.retracted:
		err = errRetracted
	case !m.whole && m.from.cause != 0:
		err = c.failureOf(op.Rank)
	}
	if err != nil {
		// Depart has yet to refuse an offer that Close has overtaken.
		if e := c.e; !m.offered || !e.closing || e.departed || e.err != nil {
			m.release()
		}
		r.finish(err)
		return h
	}
	r.buffer = b
	r.take(m)
	return h
}
