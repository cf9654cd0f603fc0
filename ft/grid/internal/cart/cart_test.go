package cart

import (
	"errors"
	"iter"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/fault"
)

// places yields every place in a shape, in row-major order.
func places(shape []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		all := Topology{Dims: shape}
		for i := range all.Size() {
			if place, _ := all.Coords(i); !yield(place) {
				return
			}
		}
	}
}

func TestUsualGrids(t *testing.T) {
	for _, c := range []struct {
		ranks              int
		shape, fixed, want []int
	}{
		{12, []int{24, 24, 24}, nil, []int{3, 2, 2}},
		{7, []int{10, 100}, nil, []int{1, 7}},
		{7, []int{4, 4, 4}, nil, []int{3, 2, 1}},
		{100, []int{2, 3}, nil, []int{2, 3}},
		{7, []int{9, 9}, []int{0, 2}, []int{3, 2}},
		{720720, []int{1 << 19, 1 << 19, 1 << 19}, nil, []int{91, 90, 88}},
		{1<<20 - 3, []int{1024, 1024}, nil, []int{1024, 1023}},
	} {
		if p, err := Divide(Partition{Shape: c.shape, Topology: Topology{Dims: c.fixed}}, c.ranks); err != nil || !slices.Equal(p.Dims, c.want) {
			t.Errorf("%d ranks on %v: got %v, %v; want %v", c.ranks, c.shape, p.Dims, err, c.want)
		}
	}
}

func TestChooseAgreesWithTryingEveryGrid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape, ranks := rapid.SliceOfN(rapid.IntRange(1, 9), 1, 4).Draw(t, "shape"), rapid.IntRange(1, 60).Draw(t, "ranks")
		periodic := rapid.SliceOfN(rapid.Bool(), len(shape), len(shape)).Draw(t, "periodic")
		fixed := rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 0, 0, 1, 2, 3}), len(shape), len(shape)).Draw(t, "fixed")
		var want, best []int
		for dims := range places(shape) {
			used, surface, allowed := 1, 0, true
			for d := range dims {
				dims[d]++
				cuts := dims[d] - 1
				if periodic[d] && cuts > 0 {
					cuts++
				}
				used, surface = used*dims[d], surface+cuts*Topology{Dims: shape}.Size()/shape[d]
				allowed = allowed && (fixed[d] == 0 || fixed[d] == dims[d])
			}
			if merit := append([]int{used, -surface}, dims...); allowed && used <= ranks && slices.Compare(merit, best) > 0 {
				want, best = dims, merit
			}
		}
		if got, ok := Choose(ranks, shape, periodic, fixed); ok != (want != nil) || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, ok, want)
		}
	})
}

func TestCoordsAndNeighbours(t *testing.T) {
	const none = -9
	grid := Topology{Dims: []int{3, 4}, Periodic: []bool{true, false}}
	if coords, _ := grid.Coords(6); !slices.Equal(coords, []int{1, 2}) {
		t.Errorf("rank 6 is at %v", coords)
	}
	if rank, ok := grid.Rank([]int{-1, 3}); !ok || rank != 11 {
		t.Errorf("(-1, 3) has rank %d, %v", rank, ok)
	}
	for _, coords := range [][]int{{0, 4}, {0, -1}, {0}, {0, 0, 0}} {
		if rank, ok := grid.Rank(coords); ok {
			t.Errorf("%v has rank %d", coords, rank)
		}
	}
	for _, c := range []struct{ rank, dim, by, before, after int }{
		{6, 0, 1, 2, 10}, {2, 0, 1, 10, 6}, {2, 0, -4, 6, 10}, {6, 1, 0, 6, 6}, {6, 1, 2, 4, none}, {7, 1, -3, none, 4},
		{6, 1, 4, none, none}, {6, 1, math.MinInt, none, none}, {6, 0, math.MaxInt, 2, 10},
		{12, 0, 1, none, none}, {-1, 0, 1, none, none}, {6, 2, 1, none, none}, {6, -1, 1, none, none},
	} {
		if before, after := grid.Shift(c.rank, c.dim, c.by, none); before != c.before || after != c.after {
			t.Errorf("%+v: got %d and %d", c, before, after)
		}
	}
}

const untouched = -1

// paddedArrays gives each rank's cells before an exchange and after it. A cell holds its index in the whole array.
func paddedArrays(t *rapid.T, p Partition, ranks int) (got, want [][]int) {
	shape, periodic := p.Shape, p.Periodic
	var owned []int
	got, want = make([][]int, ranks), make([][]int, ranks)
	for rank := range ranks {
		start, size := p.Box(rank)
		for place := range places(p.Padded(rank)) {
			outside := 0
			for d := range place {
				if place[d] -= p.Halo; place[d] < 0 || place[d] >= size[d] {
					outside++
				}
				place[d] += start[d]
			}
			before := untouched
			after, exists := Topology{shape, periodic}.Rank(place)
			if outside == 0 {
				before, owned = after, append(owned, after)
			} else if !exists || rank >= p.Size() || outside > 1 && !p.Corners {
				after = untouched
			}
			got[rank], want[rank] = append(got[rank], before), append(want[rank], after)
		}
	}
	if slices.Sort(owned); len(owned) != (Topology{Dims: shape}).Size() || len(slices.Compact(owned)) != len(owned) {
		t.Fatalf("the boxes hold %v", owned)
	}
	return got, want
}

// The transfers are played in order.
func TestTransfersFillEachHaloExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape, ranks := rapid.SliceOfN(rapid.IntRange(1, 7), 1, 3).Draw(t, "shape"), rapid.IntRange(1, 13).Draw(t, "ranks")
		periodic := rapid.SliceOfN(rapid.Bool(), len(shape), len(shape)).Draw(t, "periodic")
		p, err := Divide(Partition{Topology{nil, periodic}, shape, rapid.IntRange(0, 3).Draw(t, "halo"), rapid.Bool().Draw(t, "corners")}, ranks)
		if err != nil {
			t.Fatal(err)
		}
		got, want := paddedArrays(t, p, ranks)
		cells := func(rank int, box Transfer) (indices []int) {
			for place := range places(box.Size) {
				for d := range place {
					place[d] += box.Start[d]
				}
				i, _ := Topology{p.Padded(rank), make([]bool, len(shape))}.Rank(place)
				indices = append(indices, i)
			}
			return indices
		}
		queues := map[[2]int][]int{}
		for rank := range ranks {
			sends, _ := p.Transfers(rank)
			for _, s := range sends {
				pair := [2]int{rank, s.Peer}
				queues[pair] = append(queues[pair], s.Size...)
				for _, i := range cells(rank, s) {
					queues[pair] = append(queues[pair], got[rank][i])
				}
			}
		}
		for rank := range ranks {
			_, receives := p.Transfers(rank)
			for _, r := range receives {
				pair, indices := [2]int{r.Peer, rank}, cells(rank, r)
				if len(queues[pair]) == 0 || !slices.Equal(queues[pair][:len(shape)], r.Size) {
					t.Fatalf("rank %d expects %+v, which is not next", rank, r)
				}
				for k, i := range indices {
					if got[rank][i] != untouched {
						t.Fatalf("rank %d receives over cell %d", rank, i)
					}
					got[rank][i] = queues[pair][len(shape)+k]
				}
				if queues[pair] = queues[pair][len(shape)+len(indices):]; len(queues[pair]) == 0 {
					delete(queues, pair)
				}
			}
			if !slices.Equal(got[rank], want[rank]) {
				t.Fatalf("rank %d of %v has %v, want %v", rank, p.Dims, got[rank], want[rank])
			}
		}
		if len(queues) > 0 {
			t.Fatalf("nobody receives %v", queues)
		}
	})
}

func TestBadWishesSayWhy(t *testing.T) {
	square, ring := []int{4, 4}, Topology{Periodic: []bool{true}}
	for words, wish := range map[string]Partition{
		"has 0 dimensions":        {},
		"has 33 dimensions":       {Shape: slices.Repeat([]int{1}, 33)},
		"Periodic 1":              {Shape: square, Topology: ring},
		"and Dims 1":              {Shape: square, Topology: Topology{Dims: []int{1}}},
		"[4 0] is not positive":   {Shape: []int{4, 0}},
		"Halo -1":                 {Shape: square, Halo: -1},
		"[0 -1] is negative":      {Shape: square, Topology: Topology{Dims: []int{0, -1}}},
		"[4 2] needs more than 6": {Shape: square, Topology: Topology{Dims: []int{4, 2}}},
		"more cells than Shape":   {Shape: square, Topology: Topology{Dims: []int{5, 0}}},
		"with Halo 0 has more":    {Shape: []int{1 << 40, 1 << 40}},
		"807 has more cells":      {Shape: square, Halo: math.MaxInt},
		"Halo 1000000 on a grid":  {Shape: []int{2}, Halo: 1e6, Topology: ring},
		"more than 65536 pieces":  {Shape: slices.Repeat([]int{1}, 11), Halo: 1, Corners: true, Topology: Topology{Periodic: slices.Repeat([]bool{true}, 11)}},
	} {
		if _, err := Divide(wish, 6); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an ErrInvalid that says %q", err, words)
		}
	}
}
