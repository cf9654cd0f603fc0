package pml

import (
	"cmp"
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// bufferless is the extra state of a receive that has no buffer until it has matched: an Mprobe or a RecvBytes. It
// is posted like any other receive, so a message wakes only the one that it matches.
type bufferless struct {
	// probes is set for an Mprobe, which returns the message and not its data.
	probes  bool
	message *Message

	limit  int
	data   []byte
	wanted int // bytes that its goroutine is to allocate
}

// Mprobe waits for a matching user message, and takes it out of matching: only its Receive can get it. The
// message is nil for ProcNull. It fails as Recv does.
func (c *Context) Mprobe(ctx context.Context, op *p2p.Op) (*Message, error) {
	state := &bufferless{probes: true}
	r := c.newRequest(op)
	r.bufferless = state
	_, err := r.post(datatype.Buffer{}).Finish(ctx)
	return state.message, err
}

// RecvBytes receives a user message into new memory. One of more than limit bytes is ErrTruncated.
func (c *Context) RecvBytes(ctx context.Context, op *p2p.Op, limit int) ([]byte, p2p.Status, error) {
	state := &bufferless{limit: limit}
	r := c.newRequest(op)
	r.bufferless = state
	r.tracePosted("receive")
	status, err := r.post(datatype.Buffer{}).Finish(ctx)
	return state.data, status, err
}

// finishMprobe gives the message to the Mprobe that matched it.
func (m *Message) finishMprobe() {
	m.leaveOrder()
	r := m.unmatch()
	m.claimed, r.bufferless.message = true, m
	r.finish(nil)
}

// findBuffer allocates the buffer of a RecvBytes. Clearing a large one would hold the lock for too long, so then
// it wakes the receiving goroutine to do that, and reports false.
func (r *request) findBuffer(size int) bool {
	state := r.bufferless
	if size > state.limit {
		size = 0
	}
	switch {
	case size == len(state.data):
	case size <= datatype.PieceBytes:
		state.data = make([]byte, size)
	default:
		state.wanted = size
		r.e.Fire(&r.signal)
		return false
	}
	r.buffer = datatype.Bytes(state.data)
	return true
}

func (r *request) wantsBuffer() bool { return r.bufferless != nil && r.bufferless.wanted > 0 }

// allocate makes the buffer that findBuffer asked for. It releases the lock meanwhile.
func (r *request) allocate() {
	state, size := r.bufferless, r.bufferless.wanted
	r.e.Unlock()
	data := make([]byte, size)
	r.e.Lock()
	// The match may have been undone, and another made that has its buffer already.
	state.wanted = 0
	if r.message != nil && r.message.size > datatype.PieceBytes && r.message.size != len(state.data) {
		state.data = data
		r.message.advance()
	}
}

// Claim takes a probed message out of matching. Only Receive can get it then.
func (m *Message) Claim() {
	m.entry.Remove()
	m.matched, m.claimed = true, true
}

// Receive begins the receive of a claimed message. The buffer has been checked and held. The message must not be
// used again, unless Finish has given its context's error. It is ErrCanceled if the sender has taken it back.
func (m *Message) Receive(b datatype.Buffer, op *p2p.Op) Request {
	c := m.c
	op.Rank = int(m.envelope.Source)
	r := c.newRequest(op)
	r.tracePosted("receive")
	h := r.handle()
	var err error
	if b.OnDevice() {
		err = r.stageReceive(b)
	}
	err = cmp.Or(err, c.spaceErr(op.Space))
	switch {
	case c.e.closing:
		err = c.Usable()
	case err != nil:
	case m.offer.Retracted():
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
