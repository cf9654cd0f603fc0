package osc

import (
	"encoding/binary"

	"github.com/muster-ft/muster/internal/base/wire"
)

type kind uint8

// An origin's requests are carried out in order, each after the last has finished. Those from get to
// complete are answered, and so is any that acks.
const (
	put        kind = iota // data, or a transfer
	accumulate             // the same; code is the operator
	withdraw               // of lock request number code, granted or not
	post                   // the sender has opened an exposure epoch to the receiver

	get            // answered with the data, or by a transfer
	fetchAndOp     // code is the operator
	compareAndSwap // data is the new value, then the one to compare
	describe       // answered with a wire.Region, if any; the code is twice its Ticket, plus one if it may be written
	lock           // code is a Mode; the answer's is zero, or one more than the rank that died holding it
	tryLock        // a shared lock, which is not queued for; the answer's code is zero if it is granted
	unlock         // of lock request number code
	flush
	complete // ends an access epoch

	answer
	refusal // of a request on memory that is not attached. It comes before the answer, which then has no data.
	kinds
)

// message is a request or an answer. id numbers the origin's requests.
type message struct {
	kind kind
	// acks is set in a request whose answer is to say that it and all before it are complete, and in that answer.
	acks         bool
	id, code     uint64
	offset, size int
	// shape is nil for a contiguous range. Otherwise size leaves out the gaps.
	shape *shape
	data  []byte
}

// maxInline is the most data that travels with a put's, get's or accumulate's header.
const maxInline = 8 << 10

func (m *message) hasTransfer() bool {
	return (m.size > maxInline || m.shape.listFollows()) && (m.kind == put || m.kind == accumulate || m.kind == get)
}

// carriesBuffer reports a put or an accumulate whose data travels in it.
func (m *message) carriesBuffer() bool { return m.kind <= accumulate && !m.hasTransfer() }

// flushes reports a request that always acks.
func (m *message) flushes() bool { return m.kind == unlock || m.kind == flush || m.kind == complete }

// fetches reports a request whose answer carries data.
func (m *message) fetches() bool {
	return m.kind == fetchAndOp || m.kind == compareAndSwap || m.kind == get && !m.hasTransfer()
}

func (m *message) isAtomic() bool {
	return m.kind == accumulate || m.kind == fetchAndOp || m.kind == compareAndSwap
}

// writes reports whether a request with a range may change it.
func (m *message) writes() bool {
	return m.kind != get && (m.kind != fetchAndOp || m.code != uint64(NoOp))
}

// isStaged reports a request for which its target keeps a copy of something large: the operand, or the list.
func (m *message) isStaged() bool {
	return m.kind == accumulate && m.hasTransfer() || m.shape.listFollows()
}

// outwardTag matches the transfers from a request's origin, which arrive in order.
func (m *message) outwardTag() int { return int(m.id % (1 << 30) * 2) }

// tag matches the transfer of a request's data. A get's flows the other way, among its target's own puts.
func (m *message) tag() int {
	if m.kind == get {
		return m.outwardTag() + 1
	}
	return m.outwardTag()
}

// headSize is that of a message without its data: its kind with acks, its operator's low bits, id, offset or code, and size.
// Two words of data then fit the cache line that carries it in shared memory.
const headSize = 2 + 3*8

const (
	// shaped is added to the operator of a request that has a shape between its head and its data.
	shaped = 1 << 7
	// kindBits of the first byte are the kind and acks. The others are the operator's from shaped up.
	kindBits = 5
)

var le = binary.LittleEndian

// hasRange reports a request on the window's memory. Its code is no more than an operator.
func (m *message) hasRange() bool { return m.kind == put || m.kind == get || m.isAtomic() }

func (m *message) appendTo(b []byte) []byte {
	first, operator, where := byte(m.kind)<<1, byte(0), m.code
	if m.acks {
		first++
	}
	if m.hasRange() {
		first, operator, where = first|byte(m.code/shaped)<<kindBits, byte(m.code%shaped), uint64(m.offset)
	}
	if m.shape != nil {
		operator += shaped
	}
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(append(b, first, operator), m.id), where), uint64(m.size))
	if m.shape != nil {
		b = m.shape.appendTo(b)
	}
	return append(b, m.data...)
}

// decode also checks that a request lies within so many bytes, in whole elements.
func (m *message) decode(body []byte, bytes, element int) error {
	if len(body) < headSize {
		return wire.ErrMalformed
	}
	m.kind, m.acks, m.id, m.code = kind(body[0]%(1<<kindBits)>>1), body[0]&1 != 0, le.Uint64(body[2:]), le.Uint64(body[10:])
	m.offset, m.size, m.shape, m.data = 0, int(le.Uint64(body[18:])), nil, body[headSize:]
	if m.hasRange() {
		m.offset, m.code = int(m.code), uint64(body[0]>>kindBits)*shaped+uint64(body[1]%shaped)
	}
	if body[1]&shaped != 0 {
		if err := m.decodeShape(bytes, element); err != nil {
			return err
		}
	} else if m.offset|m.size < 0 || m.size > bytes-m.offset {
		return wire.ErrMalformed
	}
	carried := 0
	switch {
	case m.kind == answer:
		carried = len(m.data)
	case m.kind == compareAndSwap:
		carried = 2 * m.size
	case m.kind == fetchAndOp && m.code != uint64(NoOp), m.carriesBuffer():
		carried = m.size
	}
	if m.kind >= kinds || !m.hasRange() && body[0]>>kindBits != 0 || len(m.data) != carried || m.offset%element != 0 || m.size%element != 0 {
		return wire.ErrMalformed
	}
	return nil
}
