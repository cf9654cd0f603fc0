package collectives

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// checkSums runs every reduction on n elements. sumOf(i, from, to) is element i of the sum of those ranks.
func checkSums[T comparable](r *ranktest.Rank, n int, sumOf func(i, from, to int) T) {
	c, size := r.World, r.World.Size()
	over := func(from, to int) []T {
		all := make([]T, n)
		for i := range all {
			all[i] = sumOf(i, from, to)
		}
		return all
	}
	own, total, got := over(r.Rank, r.Rank+1), over(0, size), make([]T, n)
	check := func(name string, want []T, err error) {
		if r.Must(err); !slices.Equal(got[:len(want)], want) {
			r.Fatalf("%s of %d %T is wrong; replay with MUSTER_TEST_SEED=%d", name, n, own[0], ranktest.Seed)
		}
		clear(got)
	}
	copy(got, own)
	check("Allreduce", total, c.Allreduce(r.Ctx, ft.Slice(got), ft.Slice(got), ft.Sum))
	check("Reduce", total[:(r.Rank+1)/size*n], c.Reduce(r.Ctx, ft.Slice(own), ft.Slice(got), ft.Sum, size-1))
	check("Scan", over(0, r.Rank+1), c.Scan(r.Ctx, ft.Slice(own), ft.Slice(got), ft.Sum))
	check("Exscan", over(0, r.Rank), c.Exscan(r.Ctx, ft.Slice(own), ft.Slice(got), ft.Sum))
	counts := slices.Repeat([]int{n / size}, size)
	check("ReduceScatter", total[n/size*r.Rank:][:n/size], c.ReduceScatter(r.Ctx, ft.Slice(own), ft.Slice(got), counts, ft.Sum))
}

func TestExactSumsAreThoseOfOneRank(t *testing.T) {
	for _, spec := range []ranktest.Spec{{Ranks: 2, Transport: "tcp"}, {Ranks: 3, Cores: 8}, {Ranks: 5}} {
		t.Run(fmt.Sprint(spec.Ranks), func(t *testing.T) {
			ranktest.Run(t, spec, func(r *ranktest.Rank) {
				const each, longest = 3, 4001 // which is reduced in several pieces
				random, terms := rand.New(rand.NewPCG(ranktest.Seed, 0)), make([]float64, longest+each*spec.Ranks)
				for i := range terms {
					terms[i] = math.Ldexp(random.NormFloat64(), random.IntN(2000)-1000)
				}
				sumOf := func(i, from, to int) (s ft.ExactSum) {
					s.Add(terms[i:][each*from : each*to]...)
					return s
				}
				type norm ft.ExactSum
				checkSums(r, 1, sumOf)
				checkSums(r, longest, sumOf)
				checkSums(r, 7, func(i, from, to int) [2]norm { return [2]norm{norm(sumOf(i, from, to)), norm(sumOf(0, from, to))} })
				checkSums(r, 1, func(_, from, to int) (all [longest]ft.ExactSum) {
					for i := range all {
						all[i] = sumOf(i, from, to)
					}
					return all
				})
			})
		})
	}
}

func TestHalvesAreSummedAsFloats(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 3}, func(r *ranktest.Rank) {
		// Rank k has (i%16 - 7.5)*(2k+1), so no sum is rounded.
		sumOf := func(i, from, to int) float32 { return float32((2*(i%16)-15)*(to*to-from*from)) / 2 }
		for _, n := range []int{1, 100003} {
			checkSums(r, n, func(i, from, to int) ft.Float16 { return ft.ToFloat16(sumOf(i, from, to)) })
			checkSums(r, n, func(i, from, to int) [3]ft.BFloat16 { return [3]ft.BFloat16{1: ft.ToBFloat16(sumOf(i, from, to))} })
		}
	})
}

func TestHalvesAndIntegersDoNotMix(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2}, func(r *ranktest.Rank) {
		kinds := []ft.Buffer{ft.Value(new(uint16)), ft.Value(new(ft.Float16)), ft.Value(new(ft.BFloat16))}
		for i := range kinds {
			c, err := r.World.Dup(r.Ctx)
			r.Must(errors.Join(err, r.World.Barrier(r.Ctx)))
			own := kinds[(i+r.Rank)%len(kinds)]
			err = c.Allreduce(r.Ctx, own, own, ft.Sum)
			refusals := 0
			if errors.Is(err, ft.ErrInvalid) {
				refusals++
			} else {
				r.Want(err, ft.ErrRevoked)
			}
			if r.Must(r.World.Allreduce(r.Ctx, ft.Value(&refusals), ft.Value(&refusals), ft.Sum)); refusals == 0 {
				r.Fatalf("no rank saw mismatch %d", i)
			}
		}
	})
}
