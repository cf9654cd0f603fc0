package wire

import (
	"encoding/binary"
	"math"
)

// AppendUint adds a number to the body of a service message.
func AppendUint(b []byte, v uint64) []byte { return binary.AppendUvarint(b, v) }

// AppendNumbers adds each as AppendUint does, with no count before them.
func AppendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = AppendUint(b, uint64(n))
	}
	return b
}

// AppendInts adds a list of numbers that are not negative.
func AppendInts(b []byte, list []int) []byte {
	return AppendNumbers(AppendNumbers(b, len(list)), list...)
}

// AppendText adds a string.
func AppendText(b []byte, text string) []byte {
	return append(AppendUint(b, uint64(len(text))), text...)
}

// Reader takes a service message apart. After an error every read gives zero.
type Reader struct {
	rest []byte
	bad  bool
}

// NewReader reads from b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Uint reads a number.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Below reads a number that is less than limit.
func (r *Reader) Below(limit int) int {
	v := r.Uint()
	if v >= uint64(limit) {
		r.Fail()
		return 0
	}
	return int(v)
}

// Count reads the length of a list whose items each take at least a byte.
func (r *Reader) Count() int { return r.Below(max(1, len(r.rest))) }

// Ints reads a list.
func (r *Reader) Ints() []int {
	n := r.Count()
	if n == 0 {
		return nil
	}
	list := make([]int, n)
	for i := range list {
		list[i] = r.Below(math.MaxInt32)
	}
	return list
}

// Text reads a string.
func (r *Reader) Text() string {
	n := r.Count()
	if n > len(r.rest) {
		r.Fail()
		return ""
	}
	text := string(r.rest[:n])
	r.rest = r.rest[n:]
	return text
}

// Rest takes all the bytes that are left.
func (r *Reader) Rest() []byte {
	rest := r.rest
	r.rest = nil
	return rest
}

// More reports whether there is anything left to read.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Fail marks the message as malformed.
func (r *Reader) Fail() { r.rest, r.bad = nil, true }

// Err reports a failed read, or bytes left over.
func (r *Reader) Err() error {
	if r.bad || len(r.rest) > 0 {
		return ErrMalformed
	}
	return nil
}
