package datatype

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/fault"
)

// drawLayout returns a buffer over memory, and the indices of its elements in order.
func drawLayout(t *rapid.T, memory []uint16) (Buffer, []int) {
	var indices []int
	block := func(offset, length int) {
		for i := range length {
			indices = append(indices, offset+i)
		}
	}
	switch rapid.SampledFrom([]string{"subarray", "strided", "indexed"}).Draw(t, "kind") {
	case "subarray":
		shape := rapid.SampledFrom([][]int{{}, {36}, {6, 6}, {3, 3, 4}, {4, 3, 3}, {3, 1, 3, 2, 2}}).Draw(t, "shape")
		start, size := drawBox(t, shape)
		return Subarray(memory, shape, start, size), indicesOf(shape, start, size)
	case "strided":
		first, count := rapid.IntRange(0, 8).Draw(t, "first"), rapid.IntRange(0, 5).Draw(t, "count")
		length := rapid.IntRange(0, 3).Draw(t, "block")
		stride := length + rapid.IntRange(0, 2).Draw(t, "gap")
		for i := range count {
			block(first+i*stride, length)
		}
		return Strided(memory[first:], count, length, stride), indices
	}
	offsets := rapid.SliceOfN(rapid.IntRange(0, len(memory)-3), 0, 5).Draw(t, "offsets")
	lengths := rapid.SliceOfN(rapid.IntRange(0, 3), len(offsets), len(offsets)).Draw(t, "lengths")
	for i, offset := range offsets {
		block(offset, lengths[i])
	}
	return Indexed(memory, offsets, lengths), indices
}

const memorySize = 36

func hasRepeats(indices []int) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(indices)))) < len(indices)
}

func TestAnyRangeOfALayoutPacksAndUnpacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memory := make([]uint16, memorySize)
		raw := Slice(memory).Extent()
		for i := range raw {
			raw[i] = byte(i)
		}
		b, indices := drawLayout(t, memory)
		var places []byte // of each packed byte, which is also its value
		for _, i := range indices {
			places = append(places, byte(2*i), byte(2*i+1))
		}
		if b.Err() != nil || b.Size() != len(places) || (b.WriteErr() != nil) != hasRepeats(indices) {
			t.Fatalf("elements %v have size %d and errors %v, %v", indices, b.Size(), b.Err(), b.WriteErr())
		}

		prefix := rapid.SliceOfN(rapid.Byte(), 0, 3).Draw(t, "prefix")
		want := slices.Concat(prefix, places)
		start := rapid.IntRange(0, len(want)).Draw(t, "start")
		end := rapid.IntRange(start, len(want)).Draw(t, "end")
		got := make([]byte, end-start)
		if Prefixed(prefix, b).Pack(got, start); !bytes.Equal(got, want[start:end]) {
			t.Fatalf("packed %v, want %v", got, want[start:end])
		}

		start, end = min(start, len(places)), min(end, len(places))
		want = slices.Clone(raw)
		for _, place := range places[start:end] {
			want[place] = 0xff
		}
		if b.Unpack(bytes.Repeat([]byte{0xff}, end-start), start); !bytes.Equal(raw, want) {
			t.Fatalf("unpacked to %v, want %v", raw, want)
		}
	})
}

func TestRelateAndCollideAgreeWithTheElements(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memory := make([]uint16, memorySize)
		small, mine := drawLayout(t, memory)
		large, theirs := drawLayout(t, memory)
		if len(mine) > len(theirs) {
			small, mine, large, theirs = large, theirs, small, mine
		}
		at := rapid.IntRange(0, len(theirs)-len(mine)).Draw(t, "at")
		if rapid.Bool().Draw(t, "own part") {
			mine = theirs[at : at+len(mine)]
			small = Indexed(memory, mine, slices.Repeat([]int{1}, len(mine)))
		}
		want := Apart
		if slices.ContainsFunc(mine, func(i int) bool { return slices.Contains(theirs, i) }) {
			if want = Overlapping; slices.Equal(mine, theirs[at:at+len(mine)]) {
				want = Within
			}
		}
		if got := Relate(small, large, 2*at); got != want {
			t.Fatalf("%v against %v from %d: got %v, want %v", mine, theirs, at, got, want)
		}
		if got := Collide(small, large); got && want == Apart || !got && len(mine) > 0 && mine[0] == theirs[0] {
			t.Fatalf("%v against %v: Collide says %v", mine, theirs, got)
		}
	})
}

func TestBadBuffersSayWhy(t *testing.T) {
	s := make([]int32, 10)
	for words, b := range map[string]Buffer{
		"nil pointer":            Value[int](nil),
		"holds a string":         Slice([][2]string{}),
		"holds a map":            Strided([]struct{ a, b map[int]int }{}, 0, 0, 0),
		"holds a interface":      Indexed([]error{}, nil, nil),
		"holds a unsafe.Pointer": Slice([]unsafe.Pointer{}),
		"2 GiB or larger":        Slice([][1 << 31]byte{}),
		"none may be negative":   Strided(s, 1, 1, -1),
		"less than block":        Strided(s, 2, 3, 2),
		"count 3, block 3":       Strided(s, 3, 3, 4),
		"block 11":               Strided(s, 1, 11, 0),
		"count 5, block 1":       Strided(s, 5, 1, 1<<62),
		"1 offsets but 0":        Indexed(s, []int{1}, nil),
		"offset -1":              Indexed(s, []int{-1}, []int{1}),
		"length -1":              Indexed(s, []int{1}, []int{-1}),
		"block 1 (offset 9":      Indexed(s, []int{0, 9}, []int{1, math.MaxInt}),
		"holds a chan":           Subarray([]chan int{}, nil, nil, nil),
		"the start 1 and":        Subarray(s, []int{2, 5}, []int{0}, []int{1, 1}),
		"and the size 0":         Subarray(s, []int{2}, []int{0}, nil),
		"(shape -2":              Subarray(s, []int{-2, -5}, []int{0, 0}, []int{0, 0}),
		"start -1":               Subarray(s, []int{2}, []int{-1}, []int{1}),
		"size -1":                Subarray(s, []int{2}, []int{1}, []int{-1}),
		"1 (start 3, size 3)":    Subarray(s, []int{2, 5}, []int{0, 3}, []int{0, 3}),
		"outside the shape's 2":  Subarray(s, []int{2}, []int{math.MaxInt}, []int{math.MaxInt}),
		"shape [3 4] needs more": Subarray(s, []int{3, 4}, []int{0, 0}, []int{1, 1}),
		"4611686018427387904] n": Subarray(s, []int{4, 1 << 62}, []int{0, 0}, []int{1, 1}),
		"shape [] needs more":    Subarray(s[:0], nil, nil, nil),
		"holds a func":           Prefixed([]byte{1}, Slice([]func(){})),
	} {
		if err := b.WriteErr(); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), words) || b.Size() != 0 {
			t.Errorf("got %v and size %d, want an ErrInvalid that says %q", err, b.Size(), words)
		}
	}
}

func TestSizesOfGoodBuffers(t *testing.T) {
	type particle struct {
		position [3]float64
		alive    bool
	}
	for i, c := range []struct {
		b             Buffer
		size, element int
		contiguous    bool
	}{
		{Buffer{}, 0, 1, true},
		{Slice([]float32(nil)), 0, 4, true},
		{Value(&particle{[3]float64{}, true}), 32, 32, true},
		{Strided(make([]struct{}, 9), 3, 1, 4), 0, 1, true},
		{Strided(make([]int32, 9), 3, 1, 4), 12, 4, false},
		{Strided(make([]int32, 9), 3, 3, 3), 36, 4, true},
	} {
		_, contiguous := c.b.Contiguous()
		if c.b.WriteErr() != nil || c.b.Size() != c.size || c.b.ElementSize() != c.element || contiguous != c.contiguous {
			t.Errorf("buffer %d: error %v, size %d, element %d, contiguous %v", i, c.b.WriteErr(), c.b.Size(), c.b.ElementSize(), contiguous)
		}
	}
}
