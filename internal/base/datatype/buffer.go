package datatype

import (
	"math/bits"

	"github.com/muster-ft/muster/internal/base/fault"
)

// layout places a buffer's bytes in memory: prefix, then equal blocks, listed runs, a tree or a chain.
type layout struct {
	prefix []byte
	memory []byte
	pitch
	// axes nests the blocks, outermost first. Their strides are multiples of stride.
	axes []axis
	runs []run
	tree *node
	// chain has no memory of its own.
	chain *chain
	// overlaps is set when two runs share memory, which only a send may allow.
	overlaps bool
	// foreign is set for memory that is not Go's, whose gaps may hold anything or nothing.
	foreign bool
	// residence is set for device memory.
	residence Residence
}

// pitch is blocks of so many bytes that begin stride bytes apart.
type pitch struct{ block, stride int }

// run is a piece of memory that holds the packed bytes from start on.
type run struct{ start, offset, length int }

func (r run) bounds() (start, end int) { return r.offset, r.offset + r.length }

func invalid(format string, args ...any) Buffer { return Refused(fault.Invalid(format, args...)) }

// Strided describes count blocks of block elements that start stride elements apart.
func Strided[T any](s []T, count, block, stride int) Buffer {
	whole := Slice(s)
	switch {
	case whole.Err() != nil:
		return whole
	case count < 0 || block < 0 || stride < 0:
		return invalid("Strided(count %d, block %d, stride %d): none may be negative", count, block, stride)
	case count == 0 || block == 0:
		return Slice(s[:0])
	case count > 1 && stride < block:
		return invalid("Strided: stride %d is less than block %d", stride, block)
	}
	if high, span := bits.Mul(uint(count-1), uint(stride)); high != 0 || block > len(s) || span > uint(len(s)-block) {
		return invalid("Strided(count %d, block %d, stride %d) needs more than the slice's %d elements",
			count, block, stride, len(s))
	}
	if count == 1 || stride == block || whole.size == 0 {
		return Slice(s[:count*block])
	}
	memory, _ := whole.Contiguous()
	size := whole.typ.size
	return Buffer{size: count * block * size, typ: whole.typ,
		layout: &layout{memory: memory, pitch: pitch{block * size, stride * size}}}
}

// Indexed describes, in order, lengths[i] elements from offsets[i].
func Indexed[T any](s []T, offsets, lengths []int) Buffer {
	whole := Slice(s)
	if whole.Err() != nil {
		return whole
	}
	if len(offsets) != len(lengths) {
		return invalid("Indexed: %d offsets but %d lengths", len(offsets), len(lengths))
	}
	size, total := whole.typ.size, 0
	runs := make([]run, 0, len(offsets))
	for i, offset := range offsets {
		if offset < 0 || lengths[i] < 0 || offset > len(s) || lengths[i] > len(s)-offset {
			return invalid("Indexed: block %d (offset %d, length %d) is outside the slice's %d elements",
				i, offset, lengths[i], len(s))
		}
		if length := lengths[i] * size; length > 0 {
			runs = append(runs, run{start: total, offset: offset * size, length: length})
			total += length
		}
	}
	if total == 0 {
		return Slice(s[:0])
	}
	memory, _ := whole.Contiguous()
	return Buffer{size: total, typ: whole.typ, layout: &layout{memory: memory, runs: runs, overlaps: BlocksOverlap(runs, run.bounds)}}
}

// Prefixed describes the bytes of prefix followed by those of b.
func Prefixed(prefix []byte, b Buffer) Buffer {
	if len(prefix) == 0 || b.Err() != nil {
		return b
	}
	memory, contiguous := b.Contiguous()
	l := layout{memory: memory, pitch: pitch{b.size, b.size}}
	if !contiguous {
		l = *b.layout
	}
	l.prefix = prefix
	return Buffer{size: len(prefix) + b.size, typ: byteType, layout: &l}
}

// Err says why the buffer cannot be used.
func (b Buffer) Err() error {
	if b.typ == nil {
		return nil
	}
	return b.typ.err
}

// WriteErr says why the buffer cannot be received into.
func (b Buffer) WriteErr() error {
	if b.layout != nil && b.layout.overlaps {
		return fault.Invalid("the blocks of a receive buffer overlap")
	}
	return b.ReadErr()
}

// ReadErr is Err, and also asks after device memory.
func (b Buffer) ReadErr() error {
	if b.OnDevice() {
		return b.layout.residence.Check()
	}
	return b.Err()
}

// Size returns the number of bytes of data.
func (b Buffer) Size() int { return b.size }

// Type returns the element type, which for the zero Buffer is byte.
func (b Buffer) Type() *Type {
	if b.typ == nil {
		return byteType
	}
	return b.typ
}

// ElementSize is at least 1, so that it can divide.
func (b Buffer) ElementSize() int {
	if b.typ == nil || b.typ.size == 0 {
		return 1
	}
	return b.typ.size
}

// Extent returns the memory that holds the buffer, gaps included, which must not be touched. A Concat, or a Part
// with gaps, has none: Touches serves every buffer.
func (b Buffer) Extent() []byte {
	if memory, ok := b.Contiguous(); ok {
		return memory
	}
	return b.layout.memory
}

// blocks returns about how many pieces of memory hold the buffer, which is not empty: from 1 to its size.
func (b Buffer) blocks() int {
	switch l := b.layout; {
	case l == nil:
		return 1
	case l.chain != nil:
		return l.chain.blocks
	case l.tree != nil:
		return l.tree.blocks
	case l.runs != nil:
		return len(l.runs)
	default:
		return b.size / max(l.block, 1)
	}
}

// Pack fills dst with the buffer's data from offset on.
func (b Buffer) Pack(dst []byte, offset int) {
	if memory, ok := b.Contiguous(); ok {
		Copy(dst, memory[offset:])
		return
	}
	b.layout.move(dst, offset, packing)
}

// Unpack stores src as the buffer's data from offset on.
func (b Buffer) Unpack(src []byte, offset int) {
	if memory, ok := b.Contiguous(); ok {
		CopyBulk(memory[offset:], src)
		return
	}
	b.layout.move(src, offset, unpacking)
}
