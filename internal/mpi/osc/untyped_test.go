package osc

import (
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
)

func offsetsOf(first, length int) []int {
	all := make([]int, length)
	for i := range all {
		all[i] = first + i
	}
	return all
}

// An element here has 6 bytes, and in a pair two blocks.
func TestPiecesHoldWholeElementsAndEveryByteInOrder(t *testing.T) {
	const element, origin = 6, 1000
	whole := datatype.Block(1, element)
	pair := datatype.Join(2, func(i int) datatype.Shape { return datatype.Block(2+2*i, 1).Shift(i, 4) })
	for name, shape := range map[string]datatype.Shape{
		"block":       datatype.Block(40, element).Shift(-7, 1),
		"strided":     datatype.Block(3, element).Repeat(20, 25, 1),
		"backwards":   whole.Repeat(40, -9, 1),
		"pairs":       pair.Repeat(40, 8, 1),
		"half blocks": datatype.Block(3, 1).Repeat(80, 5, 1),
		"nested":      whole.Repeat(4, 7, 1).Repeat(10, -50, 1),
	} {
		var want []int
		for first, length := range shape.Blocks(0) {
			want = append(want, offsetsOf(origin+first, length)...)
		}
		for _, most := range []cut{longCut, {13, 100}, {1000, 4}, {50, 7}} {
			at, end := Place{Offset: origin, Shape: shape, Element: element}, shape.Size()-element
			var got []int
			for len(got) < end {
				size, offset, l := at.piece(len(got), end, most)
				if l == nil {
					l = Strided(1, size, size)
				}
				if size == 0 || size > most.bytes || size%element != 0 || size != l.elements || l.blocks != nil && l.count > most.blocks {
					t.Fatalf("%s, cut at %v: a piece has %d bytes in %+v", name, most, size, l)
				}
				for i := range l.count {
					got = append(got, offsetsOf(offset+l.block(i).offset, l.block(i).length)...)
				}
			}
			if !slices.Equal(got, want[:end]) {
				t.Errorf("%s, cut at %v: got %v, want %v", name, most, got, want[:end])
			}
		}
	}
}

func TestEveryOperatorCrossesTheWireAndOnlyKnownOnesApply(t *testing.T) {
	w := &Window{element: datatype.Buffer{}.Type(), elementSize: 1, reductions: []Reduction{{Kernel: func(_, _, _ []byte) {}, Element: 8}, {}}}
	w.update.SetType(w.element)
	for code := range uint64(FirstReduction + 1000) {
		sent, got := message{kind: accumulate, acks: true, code: code, size: 8, data: make([]byte, 8)}, message{}
		if err := got.decode(sent.appendTo(nil), 8, 1); err != nil || got.kind != accumulate || !got.acks || got.code != code {
			t.Fatalf("%+v came back as %+v (%v)", sent, got, err)
		}
		if known := code > 0 && code <= uint64(Replace) || code == uint64(FirstReduction); w.choose(&w.update, code, 8) != known {
			t.Errorf("operator %d: want %v", code, known)
		}
	}
	if w.choose(&w.update, uint64(FirstReduction), 4) {
		t.Error("an operator takes half an element")
	}
}

func TestAttachmentsMayMeetAndOverlap(t *testing.T) {
	var w Window
	for _, a := range []attachment{{20, 30}, {0, 20}, {5, 6}, {25, 25}, {31, 40}} {
		w.Attach(a.start, a.end-a.start)
	}
	for a, want := range map[attachment]bool{{0, 30}: true, {7, 26}: true, {31, 40}: true, {29, 32}: false, {39, 41}: false, {-1, 1}: false} {
		if w.covers(a.start, a.end) != want {
			t.Errorf("%v: want %v", a, want)
		}
	}
}
