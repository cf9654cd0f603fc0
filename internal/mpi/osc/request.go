package osc

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// fetch is a request whose answer goes to one of the user's buffers. Such answers come in order.
type fetch struct {
	id     uint64
	result datatype.Buffer
}

// request numbers a message that has no buffer, and submits it.
func (w *Window) request(p *peer, m *message) *unsent { return w.submit(p, m, datatype.Buffer{}) }

// issue begins an operation. b is its data or, if it reads, its result.
func (w *Window) issue(p *peer, m *message, b datatype.Buffer, operands ...datatype.Buffer) {
	w.unsettle(p.rank)
	w.requestRegion(p)
	r := w.submit(p, m, b, operands...)
	if p.issued = m.id; r != nil {
		w.throttle(p, r)
	}
}

// requestRegion asks a target once whether its memory can be mapped. If the window could not be made
// there, this is also what gets it revoked.
func (w *Window) requestRegion(p *peer) {
	if p.describing == 0 {
		m := message{kind: describe}
		w.request(p, &m)
		p.describing = m.id
	}
}

// submit numbers a request and sends it, or else returns its place in the backlog.
func (w *Window) submit(p *peer, m *message, b datatype.Buffer, operands ...datatype.Buffer) *unsent {
	w.nextID++
	switch m.id = w.nextID; {
	case w.freed || w.context.Revoked() || w.context.Failed(p.rank):
	case p.backlog.first == nil && p.hasCredit():
		w.send(p, m, b, operands)
	default:
		return w.enqueue(p, m, b, operands)
	}
	return nil
}

// send sends a request with its data if that is small, and else beside it.
func (w *Window) send(p *peer, m *message, b datatype.Buffer, operands []datatype.Buffer) {
	if m.fetches() {
		p.fetches.Push(fetch{m.id, b})
	}
	if m.data == nil {
		m.data = w.operand(m, b, operands)
	}
	if m.acks = m.flushes() || p.wantsAck(m); m.acks {
		p.acking = m.id
	}
	w.sendMessage(p.rank, m)
	if m.hasTransfer() {
		p.transfers[m.id]++
		op := p2p.Op{Rank: p.rank, Tag: m.tag(), Attended: true, Listener: transfer{w, p, m.id, false}}
		if m.shape.listFollows() {
			p.transfers[m.id]++
			w.context.Isend(datatype.Bytes(m.shape.list), &p2p.Op{Rank: p.rank, Tag: m.outwardTag(), Attended: true, Listener: op.Listener})
		}
		if m.kind == get {
			op.Listener = transfer{w, p, m.id, true}
			w.context.Irecv(b, &op)
		} else {
			w.context.Isend(b, &op)
		}
	}
	w.charge(p, m)
}

// wantsAck reports whether an operation should do the work of a flush too. That is free if it is answered anyway.
// Otherwise it is a guess that Flush comes next. An ack says nothing of this end of a transfer.
func (p *peer) wantsAck(m *message) bool {
	return len(p.transfers) == 0 && (m.fetches() || m.carriesBuffer() && p.flushesOften && p.issued <= p.flushed)
}

// operand returns the data that travels in a request. It may be the user's own memory, and lasts until the next call.
func (w *Window) operand(m *message, b datatype.Buffer, operands []datatype.Buffer) []byte {
	switch {
	case len(operands) > 0:
		return w.packed(operands...)
	case m.carriesBuffer():
		return w.packed(b)
	}
	return nil
}

func (w *Window) packed(buffers ...datatype.Buffer) []byte {
	if data, flat := buffers[0].Contiguous(); flat && len(buffers) == 1 {
		return data
	}
	data := w.packing[:0]
	for _, b := range buffers {
		at := len(data)
		data = slices.Grow(data, b.Size())[:at+b.Size()]
		b.Pack(data[at:], 0)
	}
	if cap(data) <= 2*maxInline {
		w.packing = data
	}
	return data
}

// expectsPlainly reports an ack that fills a buffer at most, and lets no request go from the backlog.
func (p *peer) expectsPlainly(m *message) bool {
	if !m.acks || p.backlog.first != nil || p.watches.Len() > 0 {
		return false
	}
	return p.fetches.Len() == 0 || p.fetches.Front().id != m.id || p.fetches.Front().result.Size() == len(m.data)
}

func (w *Window) answered(p *peer, m *message) {
	switch {
	case p.fetches.Len() > 0 && p.fetches.Front().id == m.id:
		if result := p.fetches.Pop().result; len(m.data) == result.Size() {
			result.Unpack(m.data, 0)
		} else {
			w.host.Revoke()
			return
		}
	case m.acks:
	case m.id == p.describing:
		w.described(p, m)
	default:
		if c := p.asking[m.id]; c != nil {
			c.code, c.answered = m.code, true
			w.e.Fire(&c.signal)
		}
	}
	if m.acks {
		p.flushed = max(p.flushed, m.id)
		w.creditReturned(p)
		w.e.Fire(&w.changed)
	}
	w.review(p)
}

// transfer is the p2p.Listener of a large operation at its origin.
type transfer struct {
	w     *Window
	p     *peer
	id    uint64
	reads bool
}

// Completed need not keep an error: each that can occur shows in the context too.
func (t transfer) Completed(_ p2p.Op, status p2p.Status, _ uint32, err error) {
	if t.reads && err == nil && status.Bytes == 0 {
		t.w.refusedBy = t.p
	}
	if t.p.transfers[t.id]--; t.p.transfers[t.id] == 0 {
		delete(t.p.transfers, t.id)
	}
	t.w.e.Fire(&t.w.changed)
	t.w.review(t.p)
}

func (p *peer) hasTransfer(upTo uint64) bool {
	if len(p.transfers) == 0 {
		return false // sooner than a loop over no entries
	}
	for id := range p.transfers {
		if id <= upTo {
			return true
		}
	}
	return false
}
