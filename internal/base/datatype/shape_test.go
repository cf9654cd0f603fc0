package datatype

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/fault"
)

// drawShape returns a shape of two-byte elements, and the place of each element in order.
func drawShape(t *rapid.T, depth int) (s Shape, places []int) {
	add := func(inner []int, by int) {
		for _, at := range inner {
			places = append(places, at+by)
		}
	}
	switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
	case depth == 0 || kind == 0:
		length := rapid.SampledFrom([]int{1, 2, 3, 4, 0}).Draw(t, "length")
		return Block(length, 2), []int{0, 1, 2, 3}[:length]
	case kind <= 2:
		inner, at := drawShape(t, depth-1)
		count := rapid.SampledFrom([]int{2, 3, 4, 1, 0}).Draw(t, "count")
		if depth == 1 && rapid.Bool().Draw(t, "long") {
			count += shortList
		}
		stride := rapid.OneOf(rapid.IntRange(-40, 40), rapid.Just(len(at)), rapid.Just(2*len(at))).Draw(t, "stride")
		for i := range count {
			add(at, i*stride)
		}
		return inner.Repeat(count, stride, 2), places
	}
	return Join(rapid.IntRange(0, 4).Draw(t, "members"), func(int) Shape {
		inner, at := drawShape(t, depth-1)
		by := rapid.OneOf(rapid.IntRange(-40, 40), rapid.Just(len(places))).Draw(t, "by")
		add(at, by)
		return inner.Shift(by, 2)
	}), places
}

const shapeMemory = 16000

// drawAnyBuffer returns any kind of buffer over memory, and the index of each element in order.
func drawAnyBuffer(t *rapid.T, memory []uint16, depth int) (b Buffer, indices []int) {
	switch kind := rapid.IntRange(0, 4).Draw(t, "buffer"); {
	case kind == 0 && depth > 0:
		b, indices = drawAnyBuffer(t, memory, depth-1)
		start := rapid.IntRange(0, len(indices)).Draw(t, "start")
		end := rapid.IntRange(start, len(indices)).Draw(t, "end")
		return b.Part(2*start, 2*end), indices[start:end]
	case kind == 1 && depth > 0:
		parts := make([]Buffer, rapid.IntRange(0, 3).Draw(t, "parts"))
		for i := range parts {
			part, at := drawAnyBuffer(t, memory, depth-1)
			parts[i], indices = part, append(indices, at...)
		}
		return Concat(parts...), indices
	case kind == 2:
		b, indices = drawLayout(t, memory[shapeMemory/2:][:memorySize])
	default:
		var s Shape
		s, indices = drawShape(t, 4)
		b = Shaped(memory, shapeMemory/2, s)
	}
	for i := range indices {
		indices[i] += shapeMemory / 2
	}
	return b, indices
}

func numbered(n int) []uint16 {
	memory := make([]uint16, n)
	for i := range memory {
		memory[i] = uint16(i)
	}
	return memory
}

// checkMoves packs and unpacks the bytes from start to end of b, whose elements are those of a numbered memory.
func checkMoves(t rapid.TB, b Buffer, memory []uint16, indices []int, start, end int) {
	raw := Slice(memory).Extent()
	want, after := make([]byte, 0, end-start), slices.Clone(raw)
	for i := start; i < end; i++ {
		at := 2*indices[i/2] + i%2
		want, after[at] = append(want, raw[at]), ^raw[at]
	}
	got := make([]byte, end-start)
	if b.Pack(got, start); b.Size() != 2*len(indices) || !bytes.Equal(got, want) {
		t.Fatalf("bytes %d to %d of the %d of %v pack wrongly", start, end, b.Size(), indices)
	}
	for i := range got {
		got[i] = ^got[i]
	}
	if b.Unpack(got, start); !bytes.Equal(raw, after) {
		t.Fatalf("bytes %d to %d of %v unpack wrongly", start, end, indices)
	}
}

func TestAnyRangeOfAnyBufferMovesAsItsElementsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			memory := numbered(shapeMemory)
			b, indices := drawAnyBuffer(t, memory, 3)
			if b.Err() != nil || b.Piece() <= 0 || b.Piece() > PieceBytes {
				t.Fatalf("error %v, piece %d", b.Err(), b.Piece())
			}
			start := rapid.IntRange(0, b.Size()).Draw(t, "start")
			checkMoves(t, b, memory, indices, start, b.Size()-rapid.IntRange(0, b.Size()-start).Draw(t, "left"))
		}
	})
}

func TestShapesKnowTheirBoundsAndOverlaps(t *testing.T) {
	memory := numbered(shapeMemory)
	rapid.Check(t, func(t *rapid.T) {
		s, places := drawShape(t, 4)
		if len(places) == 0 {
			places, s = []int{0}, Join(2, func(i int) Shape { return []Shape{s, Block(1, 2)}[i] })
		}
		low, high := slices.Min(places), slices.Max(places)+1
		b := Shaped(memory[:high-low], -low, s)
		if b.Err() != nil || (b.WriteErr() != nil) != hasRepeats(places) {
			t.Fatalf("%v has the errors %v, %v", places, b.Err(), b.WriteErr())
		}
		if _, flat := b.Contiguous(); flat != inOnePiece(places) {
			t.Fatalf("%v: contiguous is %v", places, flat)
		}
		if Shaped(memory[:high-low-1], -low, s).Err() == nil || Shaped(memory, -low-1, s).Err() == nil {
			t.Fatalf("%v may leave its slice", places)
		}
	})
}

func inOnePiece(indices []int) bool {
	for i, at := range indices {
		if at != indices[0]+i {
			return false
		}
	}
	return true
}

func TestAPartInOnePieceIsContiguous(t *testing.T) {
	memory := numbered(shapeMemory)
	rapid.Check(t, func(t *rapid.T) {
		b, indices := drawAnyBuffer(t, memory, 0)
		for start := range indices {
			for end := start + 1; end <= min(start+5, len(indices)) && end-start < len(indices); end++ {
				if _, flat := b.Part(2*start, 2*end).Contiguous(); flat != inOnePiece(indices[start:end]) {
					t.Fatalf("%v: contiguous is %v", indices[start:end], flat)
				}
			}
		}
	})
}

func TestAConcatGivesItsPartsBack(t *testing.T) {
	parts := []Buffer{Slice(make([]int32, 3)), Strided(make([]uint16, 9), 3, 1, 4), Bytes(make([]byte, 5))}
	whole, at := Concat(parts...), 0
	for i, part := range parts {
		if whole.Part(at, at+part.Size()) != part || !whole.Touches(part.Extent()) {
			t.Errorf("part %d is lost", i)
		}
		at += part.Size()
	}
	if whole.Type() != byteType || Concat(parts[0], Buffer{}, parts[0]).Type() != int32Type || whole.Touches(make([]byte, 9)) {
		t.Error("the type or the memory is wrong")
	}
}

func TestAnyBuffersAreRelatedAsTheirElementsAre(t *testing.T) {
	memory := numbered(shapeMemory)
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			small, mine := drawAnyBuffer(t, memory, 2)
			large, theirs := drawAnyBuffer(t, memory, 2)
			if len(mine) > len(theirs) {
				small, mine, large, theirs = large, theirs, small, mine
			}
			at := rapid.IntRange(0, len(theirs)-len(mine)).Draw(t, "at")
			if rapid.Bool().Draw(t, "own part") {
				small, mine = large.Part(2*at, 2*(at+len(mine))), theirs[at:at+len(mine)]
			}
			want := Apart
			if slices.ContainsFunc(mine, func(i int) bool { return slices.Contains(theirs, i) }) {
				if want = Overlapping; slices.Equal(mine, theirs[at:at+len(mine)]) {
					want = Within
				}
			}
			if got := Relate(small, large, 2*at); got != want || Collide(small, large) && want == Apart {
				t.Fatalf("%v against %v from %d: got %v, want %v", mine, theirs, at, got, want)
			}
		}
	})
}

func TestDeepAndLongShapes(t *testing.T) {
	const n = 10000
	deep, record := Block(1, 2), Join(2, func(i int) Shape { return Block(1+2*i, 2).Shift(2*i, 2) })
	deepAt, recordsAt := []int{0}, []int(nil)
	for i := range n {
		deep = Join(2, func(j int) Shape { return []Shape{deep, Block(1+i%2, 2).Shift(3*i+3, 2)}[j] })
		deepAt = append(deepAt, []int{3*i + 3, 3*i + 4}[:1+i%2]...)
		recordsAt = append(recordsAt, 6*i, 6*i+2, 6*i+3, 6*i+4)
	}
	for _, start := range []int{0, 1, 12345} {
		memory := numbered(6 * n)
		checkMoves(t, Shaped(memory, 0, deep), memory, deepAt, start, 2*len(deepAt)-1)
		checkMoves(t, Shaped(memory, 0, record.Repeat(n, 6, 2)), memory, recordsAt, start, 2*len(recordsAt)-1)
	}
}

func TestAShapeOfCountlessBlocksIsCheap(t *testing.T) {
	s := Block(1, 2)
	for range 25 {
		s = Join(2, func(i int) Shape { return s.Repeat(2+i, 0, 2).Shift(i, 2) })
	}
	b, last := Shaped(numbered(26), 0, s), make([]byte, 2)
	if b.Pack(last, b.Size()-2); b.Size() < 1<<58 || last[0] != 25 || b.WriteErr() == nil {
		t.Errorf("size %d, last element %v, error %v", b.Size(), last, b.WriteErr())
	}
}

func TestBadShapesAndPartsSayWhy(t *testing.T) {
	s, one := make([]int32, 10), Block(1, 4)
	for i, c := range []struct {
		b     Buffer
		words string
	}{
		{Shaped(s, 0, Block(-1, 4).Repeat(2, 1, 4)), "negative length -1"},
		{Shaped(s, 0, one.Repeat(-2, 1, 4)), "repeated -2 times"},
		{Shaped(s, 1, one.Repeat(3, -1, 4)), "element -1 to 1"},
		{Shaped(s, 0, Block(math.MaxInt, 4)), "larger than any"},
		{Shaped(s, 0, one.Repeat(5, 1<<60, 4)), "larger than any"},
		{Shaped(s, 0, one.Repeat(1<<62, 0, 4)), "larger than any"},
		{Shaped(s, math.MinInt, one), "larger than any"},
		{Shaped(s, 0, Join(3, func(int) Shape { return Block(1<<59, 4) })), "larger than any"},
		{Shaped([]string{}, 0, one), "holds a string"},
		{Foreign(0, one), "address 0x0"},
		{Slice(s).Part(4, 41), "outside the buffer's 40"},
		{Concat(Slice(s), Value[int](nil)), "nil pointer"},
	} {
		if err := c.b.Err(); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%d: got %v, want an ErrInvalid that says %q", i, err, c.words)
		}
	}
}
