package accel

import (
	"flag"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

var seed = flag.Uint64("seed", rand.Uint64(), "the seed of the random tests")

// Seed is for the tests outside the package too.
func Seed(t *testing.T) uint64 {
	t.Logf("replay with -seed %d", *seed)
	return *seed
}

// model is an extent with the offset of each of its bytes.
type model struct {
	Extent
	offsets []int
}

// randomModel returns a part of a part of a layout, with size bytes.
func randomModel(random *rand.Rand, size int) model {
	block, first := 1+random.IntN(6), random.IntN(5)
	count, stride := (size+block-1)/block+random.IntN(4), block+random.IntN(3)
	m := model{Extent: Host(make([]byte, first+count*stride)).Part(first, first+count*stride).Strided(count, block, stride)}
	for i := range count * block {
		m.offsets = append(m.offsets, first+i/block*stride+i%block)
	}
	for _, keep := range []int{size + random.IntN(count*block-size+1), size} {
		start := random.IntN(len(m.offsets) - keep + 1)
		m = model{m.Part(start, start+keep), m.offsets[start : start+keep]}
	}
	return m
}

func appendOffsets(offsets []int, p Place, r Rect) []int {
	for i := range r.Rows * r.Width {
		offsets = append(offsets, p.Offset+i/r.Width*p.Pitch+i%r.Width)
	}
	return offsets
}

func TestRectsMoveEachByteOnceToItsPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(Seed(t), 0))
	for range 20000 {
		size := random.IntN(40)
		to, from := randomModel(random, size), randomModel(random, size)
		var written, read []int
		all := slices.Collect(rects(to.Extent, from.Extent))
		for _, r := range all {
			if r.Width <= 0 || r.Rows <= 0 || min(r.To.Pitch, r.From.Pitch) < r.Width {
				t.Fatalf("%+v from %+v has the rect %+v", to.geometry, from.geometry, r)
			}
			written, read = appendOffsets(written, r.To, r), appendOffsets(read, r.From, r)
		}
		if !slices.Equal(written, to.offsets) || !slices.Equal(read, from.offsets) {
			t.Fatalf("%+v from %+v moves %v to %v, want %v to %v", to.geometry, from.geometry, read, written, from.offsets, to.offsets)
		}
		if Aligned(to.Extent, from.Extent) && len(all) > 3 {
			t.Fatalf("%+v from %+v is aligned, and takes %d calls", to.geometry, from.geometry, len(all))
		}
	}
}

func TestWithinAcceptsAnExtentExactlyWhereItFits(t *testing.T) {
	random := rand.New(rand.NewPCG(Seed(t), 0))
	for range 20000 {
		m := randomModel(random, 1+random.IntN(40))
		end := slices.Max(m.offsets) + 1
		// An allocation holds whole blocks.
		if !m.within(max(end, m.block)) || m.within(end-1) {
			t.Fatalf("%+v is misjudged, and ends at %d", m.geometry, end)
		}
	}
}

// fits is within in numbers that cannot overflow.
func (g geometry) fits(size int) bool {
	if g.size <= 0 || min(g.offset, g.skip, g.block) < 0 || g.stride < g.block || g.skip >= max(g.block, 1) {
		return false
	}
	n := func(i int) *big.Int { return big.NewInt(int64(i)) }
	last := n(0).Add(n(g.skip), n(g.size-1))
	if g.block > 0 {
		row, column := n(0).DivMod(last, n(g.block), n(0))
		last.Add(row.Mul(row, n(g.stride)), column)
	}
	return last.Add(last, n(g.offset)).Cmp(n(size)) < 0
}

func TestWithinRefusesHostileNumbers(t *testing.T) {
	const size = 1 << 20
	numbers := []int{
		math.MinInt, -size, -1, 0, 1, 2, 3, 1 << 10, size / 2, size - 1, size, size + 1,
		1 << 44, 1 << 54, 1 << 62, math.MaxInt - size, math.MaxInt,
	}
	accepted, n := 0, len(numbers)
	for i := range n * n * n * n * n {
		g := geometry{numbers[i%n], numbers[i/n%n], numbers[i/n/n%n], numbers[i/n/n/n%n], numbers[i/n/n/n/n]}
		if !g.within(size) {
			continue
		}
		if accepted++; !g.fits(size) {
			t.Fatalf("%+v is accepted for %d bytes", g, size)
		}
	}
	if accepted == 0 {
		t.Fatal("nothing is accepted")
	}
}
