package layout

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/wire"
)

// elementsOf lists, in the order of a chunk's data, the places of its elements in an array of the given shape.
func elementsOf(c *Chunk, shape []int) []int {
	if c.Shape == nil {
		shape = []int{math.MaxInt32}
	}
	places := []int{0}
	for d := range c.Size {
		var next []int
		for _, place := range places {
			for i := range c.Size[d] {
				next = append(next, place*shape[d]+c.Start[d]+i)
			}
		}
		places = next
	}
	return places
}

// dataOf gives each element its place for a value.
func dataOf(chunks []Chunk, shape []int) (data []byte) {
	for i := range chunks {
		for _, place := range elementsOf(&chunks[i], shape) {
			data = binary.LittleEndian.AppendUint16(data, uint16(place))
		}
	}
	return data
}

func someChunk(shape []int, blocks bool) *rapid.Generator[Chunk] {
	return rapid.Custom(func(t *rapid.T) Chunk {
		c, within := Chunk{Name: "a", Type: "u16", Element: 2}, []int{product(shape)}
		if blocks && rapid.IntRange(0, 3).Draw(t, "kind") > 0 {
			c.Shape, within = shape, shape
		}
		for _, length := range within {
			start := rapid.IntRange(0, length-1).Draw(t, "start")
			c.Start, c.Size = append(c.Start, start), append(c.Size, length-rapid.IntRange(start, length).Draw(t, "rest"))
		}
		return c
	})
}

func someCheckpoint(t *rapid.T) (shape []int, parts [][]Chunk, x *Index) {
	shape = rapid.SliceOfN(rapid.IntRange(1, 5), 1, 4).Draw(t, "shape")
	parts = rapid.SliceOfN(rapid.SliceOfN(someChunk(shape, rapid.Bool().Draw(t, "blocks")), 1, 3), 1, 6).Draw(t, "parts")
	x, err := NewIndex(parts)
	if err != nil {
		t.Fatal(err)
	}
	return shape, parts, x
}

func savedElements(parts [][]Chunk, shape []int) []int {
	var all []int
	for _, c := range slices.Concat(parts...) {
		all = append(all, elementsOf(&c, shape)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func packed(r Region, data []byte) []byte {
	b := r.In(data)
	elements := make([]byte, b.Size())
	b.Pack(elements, 0)
	return elements
}

func TestAnyBoxOrRangeIsFoundIfItWasSaved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape, parts, x := someCheckpoint(t)
		saved := savedElements(parts, shape)
		for _, wanted := range rapid.SliceOfN(someChunk(shape, true), 1, 8).Draw(t, "wanted") {
			whole := !slices.ContainsFunc(elementsOf(&wanted, shape), func(place int) bool { return !slices.Contains(saved, place) })
			if err := x.Check(&wanted); (err == nil) != whole {
				t.Fatalf("%+v gave %v, and the saved elements are %v", wanted, err, saved)
			} else if err != nil {
				continue
			}
			got := bytes.Repeat([]byte{0xff}, wanted.Bytes())
			for m := range x.Find(&wanted) {
				m.Into.In(got).Unpack(packed(m.From, dataOf(parts[m.Part], shape)), 0)
			}
			if want := dataOf([]Chunk{wanted}, shape); !bytes.Equal(got, want) {
				t.Fatalf("%+v came back as %v, want %v", wanted, got, want)
			}
		}
	})
}

func TestAChangeToARepeatedElementShowsInAnOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape, parts, x := someCheckpoint(t)
		var data [][]byte
		for _, chunks := range parts {
			data = append(data, dataOf(chunks, shape))
		}
		differs := func() bool {
			return slices.ContainsFunc(x.Overlaps(), func(o Overlap) bool {
				a, b := o.Sides[0], o.Sides[1]
				return !bytes.Equal(packed(a.Region, data[a.Part]), packed(b.Region, data[b.Part]))
			})
		}
		if differs() {
			t.Fatal("equal elements differ")
		}
		part := data[rapid.IntRange(0, len(parts)-1).Draw(t, "part")]
		if len(part) == 0 {
			return
		}
		element, copies := part[2*rapid.IntRange(0, len(part)/2-1).Draw(t, "element"):][:2], 0
		for other := range slices.Chunk(slices.Concat(data...), 2) {
			if bytes.Equal(other, element) {
				copies++
			}
		}
		if element[1] ^= 0x80; differs() != (copies > 1) {
			t.Fatalf("an element with %d copies was changed, and the overlaps are %v", copies, x.Overlaps())
		}
	})
}

func TestACutIsEvenAndKeepsEveryElement(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape, parts, x := someCheckpoint(t)
		cut, sources := x.Cut(rapid.IntRange(1, 9).Draw(t, "ranks"))
		if before, after := savedElements(parts, shape), savedElements(cut, shape); !slices.Equal(before, after) {
			t.Fatalf("%v became %v", before, after)
		}
		total, plane := SizeOf(slices.Concat(cut...)), 2*max(product(shape[1:]), 1)
		for part, chunks := range cut {
			var got []byte
			for _, s := range sources[part] {
				got = append(got, dataOf(parts[s.Part], shape)[s.At:][:s.Bytes]...)
			}
			if !bytes.Equal(got, dataOf(chunks, shape)) || len(got) > total/len(cut)+plane {
				t.Fatalf("part %d of %v has the data %v", part, cut, got)
			}
		}
		if again, err := NewIndex(cut); err != nil || !slices.Equal(again.Names(), x.Names()) {
			t.Fatalf("the cut %v gave %v", cut, err)
		}
	})
}

func TestCuttingAgainAndAgainAddsNoChunks(t *testing.T) {
	parts := [][]Chunk{{{Name: "a", Element: 8, Shape: []int{100, 7}, Box: Box{[]int{0, 0}, []int{100, 7}}}}}
	for _, n := range []int{7, 5, 9, 4} {
		x, err := NewIndex(parts)
		if err != nil {
			t.Fatal(err)
		}
		if parts, _ = x.Cut(n); len(slices.Concat(parts...)) != n {
			t.Fatalf("%d parts are %v", n, parts)
		}
	}
}

func TestEachItemOfAListGoesToOneReader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		counts, readers := rapid.SliceOfN(rapid.IntRange(0, 5), 1, 6).Draw(t, "counts"), rapid.IntRange(1, 7).Draw(t, "readers")
		var parts [][]Chunk
		var want, got [][2]int
		for rank, count := range counts {
			parts = append(parts, []Chunk{{Name: "a", Type: List, Element: 1 + rank, Shape: []int{len(counts)}, Box: Box{[]int{rank}, []int{1}}, Items: count}})
			for i := range count {
				want = append(want, [2]int{rank, i})
			}
		}
		x, err := NewIndex(parts)
		if n, _ := x.Len("a"); err != nil || n != len(want) {
			t.Fatalf("the length is %d: %v", n, err)
		}
		for reader := range readers {
			before := len(got)
			for _, s := range x.Shares("a", reader, readers) {
				for i := s.First; i < s.End; i++ {
					got = append(got, [2]int{s.Part, i})
				}
			}
			if n := len(got) - before; readers == len(counts) && n != counts[reader] || readers != len(counts) && n > len(want)/readers+1 {
				t.Fatalf("reader %d has %v", reader, got[before:])
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the readers have %v", got)
		}
	})
}

// Work that grew with the square of the ranks would not end in time.
func TestTheIndexOfManyRanksIsSmall(t *testing.T) {
	const side = 22
	var parts [][]Chunk
	for rank := range side * side * side {
		start := []int{rank / side / side * 8, rank / side % side * 8, rank % side * 8}
		parts = append(parts, []Chunk{
			{Name: "haloed", Element: 8, Shape: slices.Repeat([]int{8*side + 2}, 3), Box: Box{start, []int{10, 10, 10}}},
			{Name: "replicated", Element: 8, Box: Box{[]int{0}, []int{100}}},
		})
	}
	x, err := NewIndex(parts)
	if err != nil {
		t.Fatal(err)
	}
	if n := len(x.Overlaps()); n > 30*len(parts) || x.Needed(1, 1) || !x.Needed(0, 1) || !x.Needed(1, 0) {
		t.Errorf("%d ranks have %d overlaps", len(parts), n)
	}
}

func TestWhatDoesNotFitIsNamed(t *testing.T) {
	block := func(shape ...int) Chunk {
		return Chunk{Name: "a", Type: "f64", Element: 8, Shape: shape, Box: Box{make([]int, len(shape)), shape}}
	}
	flat := Chunk{Name: "a", Type: "f64", Element: 8, Box: Box{[]int{0}, []int{7}}}
	for want, pair := range map[string][2]Chunk{
		"with the shape [2 3], not [3 2]":      {block(2, 3), block(3, 2)},
		"7 elements, which do not fit":         {flat, block(2, 3)},
		`element [1 3] of "a" was not saved`:   {flat, block(2, 4)},
		`element 6 of "a" was not saved`:       {block(2, 3), flat},
		`"a" was saved as f64, not gob`:        {flat, {Name: "a", Type: Value, Element: 1, Shape: []int{1}, Box: Box{[]int{0}, []int{1}}}},
		`nothing was saved under the name "b"`: {flat, {Name: "b"}},
	} {
		x, err := NewIndex([][]Chunk{pair[:1]})
		if err == nil {
			err = x.Check(&pair[1])
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, pair := range map[string][2]Chunk{"the shape [2 3] at rank 0": {block(2, 3), block(3, 2)}, "beyond its shape": {flat, block(2, 3)}} {
		if _, err := NewIndex([][]Chunk{pair[:1], pair[1:]}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzIndex gives the index whatever passes for chunks, as a peer or a manifest might.
func FuzzIndex(f *testing.F) {
	f.Add(AppendChunks(nil, []Chunk{
		{Name: "a", Element: 8, Shape: []int{4, 5}, Box: Box{[]int{1, 1}, []int{2, 3}}},
		{Name: "a", Element: 8, Box: Box{[]int{3}, []int{9}}},
		{Name: "b", Type: List, Element: 9, Shape: []int{3}, Box: Box{[]int{1}, []int{1}}, Items: 4},
	}))
	f.Fuzz(func(t *testing.T, message []byte) {
		in := wire.NewReader(message)
		chunks, total := ReadChunks(&in), 0
		for i := range chunks {
			if chunks[i].Bytes() > math.MaxInt-total {
				return
			}
			total += chunks[i].Bytes()
		}
		x, err := NewIndex([][]Chunk{chunks})
		if err != nil {
			return
		}
		cut, _ := x.Cut(3)
		again, err := NewIndex(cut)
		for i := range chunks {
			if c := &chunks[i]; err == nil && c.Volume() > 0 {
				if err = again.Check(c); err == nil && c.Encoded() {
					again.Shares(c.Name, 1, 2)
				}
			}
		}
		if err != nil {
			t.Fatalf("%+v were cut into %+v: %v", chunks, cut, err)
		}
	})
}
