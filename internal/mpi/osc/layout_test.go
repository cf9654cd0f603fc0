package osc

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// drawLayout returns a layout that is not empty, and the position of each of its elements.
func drawLayout(t *rapid.T) (l *Layout, positions []int) {
	var offsets, lengths []int
	if rapid.Bool().Draw(t, "strided") {
		count, length := rapid.IntRange(1, 40).Draw(t, "count"), rapid.IntRange(1, 9).Draw(t, "length")
		stride := length + rapid.IntRange(0, 9).Draw(t, "gap")
		for i := range count {
			offsets, lengths = append(offsets, i*stride), append(lengths, length)
		}
		l = Strided(count, length, stride)
	} else {
		offsets = rapid.SliceOfN(rapid.IntRange(0, 300), 1, 12).Draw(t, "offsets")
		lengths = rapid.SliceOfN(rapid.IntRange(0, 5), len(offsets), len(offsets)).Draw(t, "lengths")
		lengths[0]++
		l = Indexed(offsets, lengths)
	}
	for i, offset := range offsets {
		for j := range lengths[i] {
			positions = append(positions, offset+j)
		}
	}
	return l, positions
}

func repeats(positions []int) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(positions)))) < len(positions)
}

// bytesAt turns the positions of elements into those of their bytes.
func bytesAt(positions []int, offset, element int) (at []int) {
	for _, position := range positions {
		for i := range element {
			at = append(at, (offset+position)*element+i)
		}
	}
	return at
}

// numbered has no zero, so that a byte that was written differs from one that was not.
func numbered(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(1 + i%251)
	}
	return data
}

// delivered is what a target makes of a request.
func delivered(sent message, memory []byte, element int) (datatype.Buffer, bool) {
	if sent.carriesBuffer() {
		sent.data = make([]byte, max(0, sent.size))
	}
	var m message
	if m.decode(sent.appendTo(nil), len(memory), element) != nil {
		return datatype.Buffer{}, false
	}
	if m.shape.listFollows() {
		m.shape.list = sent.shape.list
	}
	return m.place(memory, element)
}

func TestTargetFindsTheBlocksOfALayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, positions := drawLayout(t)
		element, offset := rapid.IntRange(1, 40).Draw(t, "element"), rapid.IntRange(0, 3).Draw(t, "offset")
		at := bytesAt(positions, offset, element)
		if l.overlaps != repeats(positions) || l.elements != len(positions) {
			t.Fatalf("%+v is not the layout of %v", l, positions)
		}
		for _, k := range []kind{put, accumulate, get} {
			m := message{kind: k, offset: offset * element, size: len(at), shape: &l.shape}
			got, want, data := make([]byte, slices.Max(at)+1), make([]byte, slices.Max(at)+1), numbered(len(at))
			if _, ok := delivered(m, got[:len(got)-element], element); ok {
				t.Fatalf("request %d fits a window that is an element short", k)
			}
			b, ok := delivered(m, got, element)
			if ok != (k == get || !l.overlaps) {
				t.Fatalf("request %d was taken: %v; its blocks overlap: %v", k, ok, l.overlaps)
			} else if !ok {
				continue
			}
			for i := range at {
				want[at[i]] = data[i]
			}
			if b.Unpack(data, 0); b.Size() != len(at) || !bytes.Equal(got, want) {
				t.Fatalf("request %d placed %d bytes as %v, want %v", k, b.Size(), got, want)
			}
		}
	})
}

// mappedBytes is a wire.Mapping whose access ends after so many copies.
type mappedBytes struct {
	memory []byte
	copies int
}

func (m *mappedBytes) allows() bool { m.copies--; return m.copies >= 0 }

func (m *mappedBytes) Read(dst []byte, at int) bool {
	return m.allows() && copy(dst, m.memory[at:]) == len(dst)
}

func (m *mappedBytes) Write(src []byte, at int) bool {
	return m.allows() && copy(m.memory[at:], src) == len(src)
}

func (*mappedBytes) Update(*datatype.Update, int, int) bool { return false }

func TestCursorGoesOnWhereItStopped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, positions := drawLayout(t)
		element, piece := rapid.IntRange(1, 9).Draw(t, "element"), rapid.IntRange(1, 50).Draw(t, "piece")
		at := bytesAt(positions, 1, element)
		mapped, got := &mappedBytes{numbered(slices.Max(at) + 1), math.MaxInt}, make([]byte, len(at))
		c := cursor{mapping: mapped, layout: l, base: element, element: element}
		for part := range slices.Chunk(got, piece) {
			if moved, ok := c.move(part); moved != len(part) || !ok {
				t.Fatalf("moved %d of %d bytes, %v", moved, len(part), ok)
			}
		}
		for i := range at {
			if got[i] != mapped.memory[at[i]] {
				t.Fatalf("byte %d did not come from %d", i, at[i])
			}
		}
	})
}

func TestCursorStopsForTheLockAndAtTheEndOfItsAccess(t *testing.T) {
	const n = 2 * directBlocks
	c := cursor{mapping: &mappedBytes{make([]byte, 2*n), directBlocks + 5}, layout: Strided(n, 1, 2), element: 1, writes: true}
	if moved, ok := c.move(numbered(n)); moved != directBlocks || !ok {
		t.Fatalf("the first piece moved %d bytes, %v", moved, ok)
	}
	if moved, ok := c.move(numbered(n)); moved != 5 || ok {
		t.Fatalf("the second piece moved %d bytes, %v", moved, ok)
	}
}

func listed(span int, blocks ...block) shape {
	list := encodeList(blocks)
	return shape{span: span, count: len(blocks), listSize: len(list), list: list}
}

func TestUnsoundShapesAreRefused(t *testing.T) {
	const element, room, huge = 4, 100, math.MaxInt
	memory, sound := make([]byte, room*element), listed(10, block{6, 4}, block{0, 2})
	withList := func(list ...byte) shape { return shape{span: 10, count: 2, listSize: len(list), list: list} }
	request := func(s shape) message { return message{kind: put, size: 6 * element, shape: &s} }
	for _, s := range []shape{sound, {span: 10, count: 3, length: 2, stride: 4}, {span: 6, count: 1, length: 6, stride: huge}} {
		if b, ok := delivered(request(s), memory, element); !ok || b.Size() != 6*element {
			t.Fatalf("%+v was refused", s)
		}
	}
	for name, m := range map[string]message{
		"span past the window":  request(shape{span: room + 1, count: 3, length: 2, stride: 4}),
		"span that overflows":   request(shape{span: 1<<62 + 10, count: 3, length: 2, stride: 4}),
		"blocks past the span":  request(shape{span: 9, count: 3, length: 2, stride: 4}),
		"stride that overflows": request(shape{span: 10, count: 3, length: 2, stride: huge}),
		"stride that overlaps":  request(shape{span: 10, count: 3, length: 2, stride: 1}),
		"negative stride":       request(shape{span: 10, count: 3, length: 2, stride: -4}),
		"empty blocks":          request(shape{span: 10, count: 3}),
		"too few blocks":        request(shape{span: 10, count: 2, length: 2, stride: 4}),
		"negative list size":    request(shape{span: 10, count: 2, listSize: -1}),
		"list of any size":      request(shape{span: 10, count: 2, listSize: 1 << 40}),
		"list that is missing":  {kind: get, size: 6 * element, shape: &shape{span: 10, count: 2, listSize: 4}},
		"listed past the span":  request(listed(10, block{7, 4}, block{0, 2})),
		"listed before it":      request(listed(10, block{6, 4}, block{-1, 2})),
		"listed far away":       request(listed(10, block{huge - 1, 4}, block{0, 2})),
		"listed overlapping":    request(listed(10, block{1, 4}, block{0, 2})),
		"listed empty":          request(listed(10, block{0, 6}, block{7, 0})),
		"listed too much":       request(listed(10, block{6, 4}, block{0, 3})),
		"listed too little":     request(listed(10, block{6, 4}, block{0, 1})),
		"list with more after":  request(withList(append(slices.Clone(sound.list), 0)...)),
		"list cut short":        request(withList(12, 4, 19, 0x80)),
		"negative offset":       {kind: put, offset: -element, size: 6 * element, shape: &sound},
		"offset past the room":  {kind: put, offset: (room - 9) * element, size: 6 * element, shape: &sound},
		"part of an element":    {kind: put, size: 6*element + 1, shape: &sound},
		"operand of any size":   {kind: accumulate, size: 1 << 40, shape: &sound},
		"too many blocks":       {kind: get, size: 1 << 40, shape: &shape{span: 10, count: maxBlocks + 1, listSize: 4 * maxBlocks}},
		"a lock with a shape":   {kind: lock, size: 6 * element, shape: &sound},
	} {
		if _, ok := delivered(m, memory, element); ok {
			t.Errorf("%s: it was taken", name)
		}
	}
}

func TestBlocksThatSpanAWordAreAWideAtomic(t *testing.T) {
	for _, s := range []*shape{nil, &Indexed([]int{1, 0}, []int{1, 1}).shape} {
		w := &Window{memory: datatype.Slice(make([]uint64, 1)).Extent(), elementSize: 4, admissions: &Admissions{}}
		w.delays(&peer{}, &message{kind: accumulate, size: 8, shape: s})
		if excluded := w.untilAdmission > 0; excluded != (s != nil) {
			t.Errorf("shape %+v: the origins were excluded: %v", s, excluded)
		}
	}
}

func TestListCountsAgainstCredit(t *testing.T) {
	l := Indexed(make([]int, 1000), slices.Repeat([]int{1}, 1000))
	for _, size := range []int{1000, 1 << 20} {
		plain, placed := message{kind: get, size: size}, message{kind: get, size: size, shape: &l.shape}
		if placed.cost() < plain.cost()+len(l.list) {
			t.Errorf("a get of %d bytes costs %d, and %d with a list of %d", size, plain.cost(), placed.cost(), len(l.list))
		}
	}
}

func TestOnlySeparateBlocksCountTowardsTheLimit(t *testing.T) {
	offsets, ones := make([]int, maxBlocks+1), slices.Repeat([]int{1}, maxBlocks+1)
	if err := Indexed(offsets, ones).err; err == nil || !strings.Contains(err.Error(), "more than 4194304") {
		t.Errorf("got %v", err)
	}
	for i := range offsets {
		offsets[i] = i
	}
	if l := Indexed(offsets, ones); l.err != nil || l.count != 1 {
		t.Errorf("got %d blocks, %v", l.count, l.err)
	}
}

func FuzzShape(f *testing.F) {
	const room, element = 1 << 10, 4
	for _, l := range []*Layout{Strided(3, 2, 5), Indexed([]int{9, 0, 200}, []int{1, 2, 3})} {
		f.Add((&message{kind: put, offset: 8, size: 24, shape: &l.shape, data: make([]byte, 24)}).appendTo(nil))
		f.Add((&message{kind: get, size: 24, shape: &l.shape}).appendTo(nil))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var m message
		memory := make([]byte, room)
		if m.decode(body, room, element) != nil || m.shape == nil {
			return
		}
		b, ok := m.place(memory, element)
		if !ok {
			return
		}
		if b.Err() != nil || b.Size() != m.size {
			t.Fatalf("%+v has %d bytes, and was placed as %d (%v)", m.shape, m.size, b.Size(), b.Err())
		}
		b.Unpack(bytes.Repeat([]byte{1}, m.size), 0)
		if written := bytes.Count(m.reach(memory, element), []byte{1}); m.kind != get && written != m.size {
			t.Fatalf("%+v wrote %d of its %d bytes", m.shape, written, m.size)
		}
	})
}
