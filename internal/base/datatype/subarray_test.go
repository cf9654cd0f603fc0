package datatype

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// drawBox returns a box of the shape, which is seldom empty.
func drawBox(t *rapid.T, shape []int) (start, size []int) {
	least := min(1, rapid.IntRange(0, 99).Draw(t, "filled")^37)
	for _, n := range shape {
		length := n - rapid.IntRange(0, n-least).Draw(t, "left out")
		start, size = append(start, rapid.IntRange(0, n-length).Draw(t, "start")), append(size, length)
	}
	return start, size
}

// indicesOf lists a box's elements in order.
func indicesOf(shape, start, size []int) []int {
	indices := []int{0}
	for d, n := range shape {
		var next []int
		for _, i := range indices {
			for j := range size[d] {
				next = append(next, i*n+start[d]+j)
			}
		}
		indices = next
	}
	return indices
}

func drawArray(t *rapid.T) (memory []byte, shape []int) {
	shape = rapid.SliceOfN(rapid.IntRange(1, 5), 3, 6).Draw(t, "shape")
	return make([]byte, len(indicesOf(shape, make([]int, len(shape)), shape))), shape
}

func TestAnyRangeOfABoxMovesToItsPlaces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memory, shape := drawArray(t)
		start, size := drawBox(t, shape)
		b, places := Subarray(memory, shape, start, size), indicesOf(shape, start, size)
		clear(shape)
		clear(start)
		clear(size)
		if b.WriteErr() != nil || b.Size() != len(places) || b.Piece() < 1 {
			t.Fatalf("error %v, size %d, piece %d", b.WriteErr(), b.Size(), b.Piece())
		}
		if n := len(places); n > 0 && (&b.Extent()[0] != &memory[places[0]] || len(b.Extent()) != places[n-1]+1-places[0]) {
			t.Fatalf("the extent of %v has %d bytes", places, len(b.Extent()))
		}
		for _, offset := range []int{0, rapid.IntRange(0, len(places)).Draw(t, "offset")} {
			data := make([]byte, len(places)-offset-rapid.IntRange(0, len(places)-offset).Draw(t, "short"))
			want, packed := slices.Clone(memory), make([]byte, len(data))
			for i := range data {
				data[i] = byte(1 + i%251)
				want[places[offset+i]] = data[i]
			}
			if b.Unpack(data, offset); !bytes.Equal(memory, want) {
				t.Fatalf("unpacked to %v, not %v", memory, want)
			}
			if b.Pack(packed, offset); !bytes.Equal(packed, data) {
				t.Fatalf("packed %v, not %v", packed, data)
			}
		}
	})
}

func TestBoxesAreRelatedAsTheirElementsAre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memory, shape := drawArray(t)
		start, size := drawBox(t, shape)
		large, theirs := Subarray(memory, shape, start, size), indicesOf(shape, start, size)
		// A box that is cut or moved along one dimension has much the same axes, and begins at an element of the other.
		d := rapid.IntRange(0, len(shape)-1).Draw(t, "dimension")
		size[d] -= rapid.IntRange(0, size[d]).Draw(t, "cut")
		start[d] = rapid.IntRange(0, shape[d]-size[d]).Draw(t, "moved")
		small, mine := Subarray(memory, shape, start, size), indicesOf(shape, start, size)
		shared := slices.ContainsFunc(mine, func(i int) bool { _, found := slices.BinarySearch(theirs, i); return found })
		offsets := []int{0, len(theirs) - len(mine)}
		if shared {
			offsets = append(offsets, min(max(slices.Index(theirs, mine[0]), 0), offsets[1]))
		}
		for _, offset := range offsets {
			want := Apart
			if shared {
				if want = Overlapping; slices.Equal(mine, theirs[offset:][:len(mine)]) {
					want = Within
				}
			}
			if got := Relate(small, large, offset); got != want {
				t.Fatalf("%v against %v from %d: got %v, want %v", mine, theirs, offset, got, want)
			}
		}
	})
}

func TestContiguousDimensionsCollapse(t *testing.T) {
	s, ones := make([]int32, 120), slices.Repeat([]int{1}, 31)
	for _, c := range []struct {
		shape, size []int
		want        string
	}{
		{nil, nil, "4 bytes"},
		{[]int{4, 5, 6}, []int{4, 5, 6}, "480 bytes"},
		{[]int{4, 5, 6}, []int{2, 5, 6}, "240 bytes"},
		{[]int{4, 5, 6}, []int{1, 1, 3}, "12 bytes"},
		{[]int{math.MaxInt, math.MaxInt, 0}, []int{9, 9, 0}, "0 bytes"},
		{[]int{4, 5, 6}, []int{4, 2, 6}, "48 every 120 in []"},
		{[]int{4, 5, 6}, []int{3, 5, 2}, "8 every 24 in []"},
		{[]int{4, 5, 6}, []int{3, 1, 1}, "4 every 120 in []"},
		{slices.Concat([]int{4}, ones, []int{6}), slices.Concat([]int{2}, ones, []int{3}), "12 every 24 in []"},
		{[]int{4, 5, 6}, []int{3, 4, 5}, "20 every 24 in [{80 120}]"},
		{[]int{2, 2, 5, 6}, []int{2, 2, 4, 5}, "20 every 24 in [{80 120}]"},
	} {
		b := Subarray(s, c.shape, make([]int, len(c.shape)), c.size)
		got := fmt.Sprint(b.Size(), " bytes")
		if l := b.layout; l != nil {
			got = fmt.Sprint(l.block, " every ", l.stride, " in ", l.axes)
		}
		if got != c.want || b.Type() != Slice(s).Type() {
			t.Errorf("%v of %v is %s of %v, want %s", c.size, c.shape, got, b.Type(), c.want)
		}
	}
}

func BenchmarkSubarray(b *testing.B) {
	const n = 128
	s, shape, start := slices.Repeat([]float64{1}, (n+2)*(n+2)*(n+2)), []int{n + 2, n + 2, n + 2}, []int{1, 1, 1}
	for _, c := range []struct {
		name string
		b    Buffer
	}{
		{"flat", Slice(s[:n*n*n])},
		{"block", Subarray(s, shape, start, []int{n, n, n})},
		{"face", Subarray(s, shape, start, []int{n, n, 1})},
	} {
		packed := bytes.Repeat([]byte{1}, c.b.Size())
		for name, move := range map[string]func([]byte, int){"pack": c.b.Pack, "unpack": c.b.Unpack} {
			b.Run(c.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(packed)))
				for b.Loop() {
					move(packed, 0)
				}
			})
		}
	}
}
