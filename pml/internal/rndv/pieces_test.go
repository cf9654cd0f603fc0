package rndv

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/pml/internal/span"
)

func TestPiecesMoveEachByteOnceAndReachOnlyTheFirstGap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const start, end = 10, 200
		p, moved, flying := NewPieces(span.Span{Start: start, End: end}), make([]bool, end+1), []span.Span{}
		for p.Waiting() > 0 || len(flying) > 0 {
			if p.Waiting() > 0 && (len(flying) == 0 || len(flying) < 8 && rapid.Bool().Draw(t, "take")) {
				flying = append(flying, p.Take(rapid.IntRange(1, 30).Draw(t, "most")))
				continue
			}
			i := rapid.IntRange(0, len(flying)-1).Draw(t, "which")
			piece := flying[i]
			n := piece.Len() - rapid.IntRange(0, piece.Len()).Draw(t, "lost")
			p.End(piece, n)
			flying = slices.Delete(flying, i, i+1)
			for at := piece.Start; at < piece.Start+n; at++ {
				if moved[at] {
					t.Fatalf("byte %d was moved twice", at)
				}
				moved[at] = true
			}
			if gap := start + slices.Index(moved[start:], false); p.Reached() != gap {
				t.Fatalf("it has reached %d, and the first gap is at %d", p.Reached(), gap)
			}
		}
		if p.Reached() != end {
			t.Fatalf("it has ended at %d", p.Reached())
		}
	})
}

func TestAPromisedRegionIsAwaitedAndComesOnce(t *testing.T) {
	for _, came := range []bool{true, false} {
		s := Sender{Carries: wire.CarriesPromise}
		if !s.EndPromise(came) || s.EndPromise(false) || (s.Carries == wire.CarriesRegion) != came {
			t.Errorf("the sender of region %v carries %d", came, s.Carries)
		}
		var o Offer
		if o.AwaitRegion(); o.Serves() {
			t.Error("a protocol may be chosen before the region has come")
		}
		if err := o.OnRegion(came); err != nil || !o.Serves() || o.Exposed != came || o.GetFailed() == came {
			t.Errorf("region %v leaves %+v, with error %v", came, o, err)
		}
		if o.Rewind(); o.OnRegion(true) == nil || o.Exposed || o.GetFailed() {
			t.Errorf("a rewind and a second region leave %+v", o)
		}
	}
}
