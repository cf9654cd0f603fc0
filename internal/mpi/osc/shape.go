package osc

import (
	"encoding/binary"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
)

// shape is what a request says of its Layout, in elements. Its target trusts none of it.
type shape struct {
	// span reaches from the request's offset to the end of the furthest block.
	span, count int
	// length and stride are those of equal blocks, if there is no list.
	length, stride int
	// list has two varints for each block: how far it starts from the end of the one before, and its length.
	listSize int
	list     []byte
}

const (
	shapeSize = 5 * 8
	// maxListed is the most that a block adds to a list.
	maxListed = 2 * binary.MaxVarintLen64
)

// listFollows reports a list that is too long for its request, and takes a transfer ahead of the data's.
func (s *shape) listFollows() bool { return s != nil && s.listSize > maxInline }

// carried returns the part of the list that travels in the request.
func (s *shape) carried() []byte {
	if s == nil || s.listFollows() {
		return nil
	}
	return s.list
}

func (s *shape) appendTo(b []byte) []byte {
	for _, field := range [...]int{s.span, s.count, s.length, s.stride, s.listSize} {
		b = le.AppendUint64(b, uint64(field))
	}
	return append(b, s.carried()...)
}

func encodeList(blocks []block) []byte {
	var list []byte
	var one [maxListed]byte
	end := 0
	for _, b := range blocks {
		list = datatype.Append(list, binary.AppendUvarint(binary.AppendVarint(one[:0], int64(b.offset-end)), uint64(b.length)))
		end = b.end()
	}
	return list
}

// decodeShape takes a request's shape from the front of its data. It checks all but the list, which is for place.
func (m *message) decodeShape(bytes, element int) error {
	if len(m.data) < shapeSize || !m.hasRange() || m.kind == compareAndSwap {
		return wire.ErrMalformed
	}
	field := func(i int) int { return int(le.Uint64(m.data[8*i:])) }
	s, rest := shape{span: field(0), count: field(1), length: field(2), stride: field(3), listSize: field(4)}, m.data[shapeSize:]
	if m.offset|m.size < 0 || m.offset > bytes || !s.fits(m.size/element, (bytes-m.offset)/element, m.writes()) {
		return wire.ErrMalformed
	}
	if m.kind == fetchAndOp && (s.listFollows() || m.size > maxFetch) {
		return wire.ErrMalformed
	}
	if !s.listFollows() {
		if s.listSize > len(rest) {
			return wire.ErrMalformed
		}
		s.list, rest = rest[:s.listSize], rest[s.listSize:]
	}
	m.shape, m.data = new(s), rest
	return nil
}

// fits reports whether a shape can hold so many elements within so much room. It divides, as products could overflow.
func (s *shape) fits(elements, room int, written bool) bool {
	switch {
	case s.span < 1 || s.span > room || s.count < 1 || s.count > elements || written && elements > s.span:
		return false
	case s.listSize != 0:
		return s.count <= maxBlocks && s.listSize >= 2*s.count && s.listSize <= maxListed*s.count
	case s.length < 1 || s.length > s.span || s.stride < s.length:
		return false
	}
	return elements%s.length == 0 && elements/s.length == s.count && s.count-1 <= (s.span-s.length)/s.stride
}

// walk visits the blocks of a list while they lie within the span. It reports whether the list is just count such
// blocks, of so many elements in all.
func (s *shape) walk(elements int, visit func(i int, b block)) bool {
	list, end := s.list, 0
	for i := range s.count {
		step, n := binary.Varint(list)
		if n <= 0 || step < int64(-end) || step > int64(s.span-end) {
			return false
		}
		offset := end + int(step)
		length, more := binary.Uvarint(list[n:])
		if more <= 0 || length == 0 || length > uint64(min(elements, s.span-offset)) {
			return false
		}
		visit(i, block{offset, int(length)})
		list, end, elements = list[n+more:], offset+int(length), elements-int(length)
	}
	return len(list) == 0 && elements == 0
}

// reach returns the part of a window's memory that holds all that a decoded request is about.
func (m *message) reach(memory []byte, element int) []byte {
	if m.shape == nil {
		return memory[m.offset:][:m.size]
	}
	return memory[m.offset:][:m.shape.span*element]
}

// place returns the bytes of a window's memory that a decoded request is about, or false if its list is unsound. It
// touches none of them.
func (m *message) place(memory []byte, element int) (datatype.Buffer, bool) {
	s, memory := m.shape, m.reach(memory, element)
	switch {
	case s == nil:
		return datatype.Bytes(memory), true
	case s.listSize == 0:
		// The stride of a lone block means nothing, and may be any size.
		return datatype.Strided(memory, s.count, s.length*element, min(s.stride, s.span)*element), true
	case !s.walk(m.size/element, func(int, block) {}):
		return datatype.Buffer{}, false
	}
	offsets, lengths := make([]int, s.count), make([]int, s.count)
	s.walk(m.size/element, func(i int, b block) { offsets[i], lengths[i] = b.offset*element, b.length*element })
	b := datatype.Indexed(memory, offsets, lengths)
	return b, !m.writes() || b.WriteErr() == nil
}
