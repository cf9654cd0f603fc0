package windows

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// placed is a layout with the position of each of its elements.
type placed struct {
	ft.Layout
	positions []int
}

func positionsOf(offsets, lengths []int) (positions []int) {
	for i, offset := range offsets {
		for j := range lengths[i] {
			positions = append(positions, offset+j)
		}
	}
	return positions
}

func multiples(count, step int) []int {
	values := make([]int, count)
	for i := range values {
		values[i] = i * step
	}
	return values
}

func strided(count, block, stride int) placed {
	return placed{ft.StridedLayout(count, block, stride), positionsOf(multiples(count, stride), slices.Repeat([]int{block}, count))}
}

// backwards has every other element, from the last to the first. Its list takes two bytes for each, and so a
// transfer of its own from 4,096 on.
func backwards(count int) placed {
	offsets := multiples(count, 2)
	slices.Reverse(offsets)
	return placed{ft.IndexedLayout(offsets, slices.Repeat([]int{1}, count)), offsets}
}

// drawLayout spans at most 4*count elements. Unless it is to be written, its blocks may overlap.
func drawLayout(random *rand.Rand, count int, written bool) placed {
	if block := 1 + random.IntN(3); random.IntN(2) == 0 {
		return strided(count, block, block+random.IntN(2))
	}
	offsets, lengths := multiples(count, 4), make([]int, count)
	for i := range lengths {
		if lengths[i] = random.IntN(4); !written {
			offsets[i] = random.IntN(count)
		}
	}
	random.Shuffle(count, func(i, j int) { offsets[i], offsets[j] = offsets[j], offsets[i] })
	return placed{ft.IndexedLayout(offsets, lengths), positionsOf(offsets, lengths)}
}

// drawBuffer holds values in one of the three ways, and can read them back.
func drawBuffer[T any](random *rand.Rand, values []T) (ft.Buffer, func() []T) {
	n, memory := len(values), make([]T, 2*len(values))
	buffer, positions := ft.Slice(memory[:n]), multiples(n, 1)
	switch random.IntN(3) {
	case 0:
		buffer, positions = ft.Strided(memory, n, 1, 2), multiples(n, 2)
	case 1:
		slices.Reverse(positions)
		buffer = ft.Indexed(memory, positions, slices.Repeat([]int{1}, n))
	}
	for i, at := range positions {
		memory[at] = values[i]
	}
	return buffer, func() []T { return pick(memory, positions) }
}

func pick[T any](memory []T, positions []int) []T {
	values := make([]T, len(positions))
	for i, at := range positions {
		values[i] = memory[at]
	}
	return values
}

// followModel has each rank do operations on a target that a seed chooses, and all compare with what they should give.
// The counts lie on both sides of what travels with a request, for its data and for its list.
func followModel[T uint8 | int64](r *ranktest.Rank, alloc bool, target int) {
	const most = 20000
	counts := []int{0, 1, 2, 2, 7, 300, 300, 1500, 3000, 6000, most}
	memory, model := make([]T, 4*most+8), make([]T, 4*most+8)
	if alloc {
		var err error
		memory, err = ft.Alloc[T](r.Job, len(model))
		r.Must(err)
		defer func() { r.Must(ft.Free(r.Job, memory)) }()
	}
	w, err := r.World.NewWindow(r.Ctx, ft.Slice(memory))
	r.Must(err)
	r.Must(w.Lock(r.Ctx, target, ft.Exclusive))
	random := rand.New(rand.NewPCG(ranktest.Seed, 0))
	var gets []func() bool
	for range 30 {
		operation, offset := random.IntN(4), random.IntN(8)
		l := drawLayout(random, counts[random.IntN(len(counts))], operation != 0)
		values := make([]T, len(l.positions))
		for i := range values {
			values[i] = T(random.Uint64())
		}
		b, read := drawBuffer(random, values)
		switch before := pick(model[offset:], l.positions); operation {
		case 0:
			r.Must(w.GetLayout(b, target, offset, l.Layout))
			values, gets = before, append(gets, func() bool { return slices.Equal(read(), before) })
		case 1:
			r.Must(w.PutLayout(b, target, offset, l.Layout))
		case 2:
			r.Must(w.AccumulateLayout(b, target, offset, l.Layout, ft.Overwrite))
		case 3:
			r.Must(w.AccumulateLayout(b, target, offset, l.Layout, ft.Sum))
			for i := range values {
				values[i] += before[i]
			}
		}
		for i, at := range l.positions {
			model[offset+at] = values[i]
		}
		// Only a target with nothing outstanding is reached directly.
		if random.IntN(3) > 0 {
			r.Must(w.Flush(r.Ctx, target))
		}
	}
	r.Must(errors.Join(w.Unlock(r.Ctx, target), w.Free(r.Ctx)))
	if wrong := slices.IndexFunc(gets, func(right func() bool) bool { return !right() }); wrong >= 0 || !slices.Equal(memory, model) {
		r.Fatalf("%T, alloc %v: the memory is right: %v; the first wrong get: %d; replay with MUSTER_TEST_SEED=%d",
			memory, alloc, slices.Equal(memory, model), wrong, ranktest.Seed)
	}
}

func TestLayoutsFollowAModel(t *testing.T) {
	for name, spec := range map[string]ranktest.Spec{
		"alone":  {Ranks: 1},
		"shm":    {Ranks: 2, Transport: "shm"},
		"tcp":    {Ranks: 2, Transport: "tcp"},
		"direct": {Ranks: 2, Transport: "shm", Env: []string{"MUSTER_PROTOCOLS=eager:4K,get"}},
	} {
		t.Run(name, func(t *testing.T) {
			ranktest.Run(t, spec, func(r *ranktest.Rank) {
				for _, alloc := range []bool{false, true} {
					followModel[int64](r, alloc, (r.Rank+1)%spec.Ranks)
					followModel[uint8](r, alloc, (r.Rank+1)%spec.Ranks)
				}
			})
		})
	}
}

func TestThousandBlocksTakeOneRequestOrNone(t *testing.T) {
	const n = 1000
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		for each, alloc := range []bool{true, false} {
			x := expose(r, 2*n, alloc)
			if r.Rank == 0 {
				var operations []func() error
				for _, l := range []placed{strided(n, 1, 2), backwards(n)} {
					for _, gaps := range []bool{false, true} {
						b, _ := spaced(pattern(0, n), gaps)
						operations = append(operations,
							func() error { return x.PutLayout(b, 1, 0, l.Layout) }, func() error { return x.GetLayout(b, 1, 0, l.Layout) })
					}
				}
				checkCost(r, x.Window, operations, 2*each)
				r.Note(fmt.Sprint("counted", each), "")
			}
			r.AwaitNote(fmt.Sprint("counted", each))
			x.close(r)
		}
	})
}

func TestBadLayoutsAreNamedAndChangeNothing(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 1}, func(r *ranktest.Rank) {
		x, two, column := expose(r, 6, false), ft.Slice([]int64{1, 1}), ft.StridedLayout(2, 1, 3)
		put := func(l ft.Layout) error { return x.PutLayout(two, 0, 0, l) }
		early, twice := put(column), ft.IndexedLayout([]int{1, 1}, []int{1, 1})
		r.Must(x.Lock(r.Ctx, 0, ft.Shared))
		for words, err := range map[string]error{
			"no epoch":                          early,
			"none may be negative":              put(ft.StridedLayout(2, 1, -1)),
			"stride 1 is less than block 2":     put(ft.StridedLayout(2, 2, 1)),
			") is larger than any window":       put(ft.StridedLayout(2, 1, math.MaxInt)),
			"1 offsets but 0 lengths":           put(ft.IndexedLayout([]int{0}, nil)),
			"block 1 (offset -1, length 1)":     put(ft.IndexedLayout([]int{0, -1}, []int{1, 1})),
			"makes it larger than any window":   put(ft.IndexedLayout([]int{math.MaxInt}, []int{2})),
			"has 2 elements, and the layout 0":  put(ft.Layout{}),
			"has 2 elements, and the layout 3":  x.GetLayout(two, 0, 0, ft.StridedLayout(3, 1, 2)),
			"the blocks overlap":                put(twice),
			"can be read but not written":       x.AccumulateLayout(two, 0, 0, twice, ft.Sum),
			"blocks of a receive buffer":        x.GetLayout(ft.Indexed(make([]int64, 1), []int{0, 0}, []int{1, 1}), 0, 0, column),
			"spans 4 elements from offset 3":    x.PutLayout(two, 0, 3, column),
			"spans 4 elements from offset -1":   x.PutLayout(two, 0, -1, column),
			"spans 4 elements from offset 9223": x.PutLayout(two, 0, math.MaxInt, column),
			"spans 7 elements from offset 0":    put(ft.IndexedLayout([]int{5}, []int{2})),
			"target rank 1":                     x.PutLayout(two, 1, 0, column),
			"elements of type float64":          x.PutLayout(ft.Slice([]float64{1, 1}), 0, 0, column),
			"only built-in operators":           x.AccumulateLayout(two, 0, 0, column, ft.NewOp(func(_, _ []int64) {}, true)),
		} {
			if !errors.Is(err, ft.ErrInvalid) || !strings.Contains(err.Error(), words) {
				r.Errorf("got %v, want an ErrInvalid that says %q", err, words)
			}
		}
		r.Must(errors.Join(x.PutLayout(two, ft.ProcNull, 0, column), x.PutLayout(ft.Buffer{}, 0, 6, ft.Layout{}), x.Unlock(r.Ctx, 0)))
		if x.close(r); slices.Max(x.memory) != 0 {
			r.Fatalf("the memory became %v", x.memory)
		}
	})
}

// Every rank but the target has a long list in flight, and they take turns there.
func TestEveryKillPointOfOperationsWithLayouts(t *testing.T) {
	t.Parallel()
	const ranks, n = 3, 5000
	layout, ones := backwards(n), slices.Repeat([]int64{1}, n)
	var successes atomic.Int64
	chaos.Explore(t, ranks, func(ctx context.Context, job *ft.Job) error {
		c, memory, got := job.World(), make([]int64, 2*n), make([]int64, n)
		w, err := c.NewWindow(ctx, ft.Slice(memory))
		if err == nil && c.Rank() != 0 {
			err = inTurn(func() error { return w.Lock(ctx, 0, ft.Shared) },
				func() error { return w.AccumulateLayout(ft.Slice(ones), 0, 0, layout.Layout, ft.Sum) },
				func() error { return w.PutLayout(ft.Slice(ones), 0, 1, layout.Layout) },
				func() error { return w.GetLayout(ft.Slice(got), 0, 1, layout.Layout) },
				func() error { return w.Unlock(ctx, 0) })
			if err == nil && !slices.Equal(got, ones) {
				return errors.New("an epoch succeeded with the wrong data")
			} else if err == nil {
				successes.Add(1)
			}
		}
		if _, _ = c.Agree(ctx, 0); w != nil {
			err = errors.Join(err, w.Free(ctx))
		}
		if sums := pick(memory, layout.positions); slices.Min(sums) != slices.Max(sums) {
			return errors.New("part of an accumulate was applied")
		}
		if ft.Recoverable(err) {
			return nil
		}
		return err
	})
	if successes.Load() == 0 {
		t.Error("no rank ever succeeded")
	}
}
