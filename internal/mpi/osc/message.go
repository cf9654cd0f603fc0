package osc

import (
	"math"

	"github.com/muster-ft/muster/internal/base/wire"
)

type kind uint8

// An origin's requests are carried out in order, each after the last has finished. Those from get to
// complete are answered.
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
	unlock         // of lock request number code
	flush
	complete // ends an access epoch

	answer
	kinds
)

// message is a request or an answer. id numbers the origin's requests.
type message struct {
	kind         kind
	id, code     uint64
	offset, size int
	data         []byte
}

// flushAck is the code of the answer to an unlock, a flush or a complete.
const flushAck = math.MaxUint64

// maxInline is the most data that travels with a put's, get's or accumulate's header.
const maxInline = 8 << 10

func (m *message) hasTransfer() bool {
	return m.size > maxInline && (m.kind == put || m.kind == accumulate || m.kind == get)
}

// carriesBuffer reports a put or an accumulate whose data travels in it.
func (m *message) carriesBuffer() bool { return m.kind <= accumulate && !m.hasTransfer() }

// flushes reports a request whose answer says that all before it are complete.
func (m *message) flushes() bool { return m.kind == unlock || m.kind == flush || m.kind == complete }

// fetches reports a request whose answer carries data.
func (m *message) fetches() bool {
	return m.kind == fetchAndOp || m.kind == compareAndSwap || m.kind == get && !m.hasTransfer()
}

func (m *message) isAtomic() bool {
	return m.kind == accumulate || m.kind == fetchAndOp || m.kind == compareAndSwap
}

// tag matches a request's transfer. A get's data flows the other way, among its target's own puts.
func (m *message) tag() int {
	tag := int(m.id % (1 << 30) * 2)
	if m.kind == get {
		tag++
	}
	return tag
}

func (m *message) appendTo(b []byte) []byte {
	for _, n := range [...]uint64{uint64(m.kind), m.id, m.code, uint64(m.offset), uint64(m.size)} {
		b = wire.AppendUint(b, n)
	}
	return append(b, m.data...)
}

// decode also checks that a request lies within so many bytes, in whole elements.
func (m *message) decode(body []byte, bytes, element int) error {
	r := wire.NewReader(body)
	*m = message{kind: kind(r.Below(int(kinds))), id: r.Uint(), code: r.Uint(), offset: r.Below(math.MaxInt), size: r.Below(math.MaxInt), data: r.Rest()}
	carried := 0
	switch {
	case m.kind == answer:
		carried = len(m.data)
	case m.kind == compareAndSwap:
		carried = 2 * m.size
	case m.kind == fetchAndOp, m.carriesBuffer():
		carried = m.size
	}
	if m.size > bytes-m.offset || m.offset%element != 0 || m.size%element != 0 || len(m.data) != carried {
		r.Fail()
	}
	return r.Err()
}
