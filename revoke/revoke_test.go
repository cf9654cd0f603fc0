package revoke_test

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-ft/muster/revoke"
)

// flood spreads a revocation in lockstep among the ranks that are not gone. It counts those that hear, and the steps.
func flood(origin int, gone []bool) (reached, steps int) {
	size := len(gone)
	ranks, heard := make([]revoke.Broadcast, size), make([]bool, size)
	heard[origin] = true
	for wave := []int{origin}; len(wave) > 0; steps++ {
		var next []int
		for _, from := range wave {
			for _, to := range ranks[from].Spread(from, size, func(rank int) bool { return gone[rank] }) {
				if ranks[to].Heard(from); !heard[to] && !gone[to] {
					heard[to], next = true, append(next, to)
				}
			}
		}
		reached, wave = reached+len(wave), next
	}
	return reached, steps - 1
}

func TestStepsGrowAsLogN(t *testing.T) {
	for _, size := range []int{16, 64, 256, 1024, 4096} {
		gone := make([]bool, size)
		gone[5], gone[size-1] = true, true
		reached, steps := flood(3, gone)
		if t.Logf("%4d ranks: %d steps", size, steps); reached != size-2 || steps >= bits.Len(uint(size)) {
			t.Errorf("%d of %d ranks heard, in %d steps", reached, size-2, steps)
		}
	}
}

func TestEveryRankHearsHoweverManyHaveGone(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		gone := slices.Repeat([]bool{true}, 1+random.IntN(64))
		left := random.Perm(len(gone))[:1+random.IntN(len(gone))]
		for _, rank := range left {
			gone[rank] = false
		}
		if reached, _ := flood(left[0], gone); reached != len(left) {
			t.Fatalf("seed %d: %d of the ranks %v heard", seed, reached, left)
		}
	}
}

func TestSpreadingAgainGoesRoundANeighbourThatHasGone(t *testing.T) {
	var b revoke.Broadcast
	first := b.Spread(0, 16, func(int) bool { return false })
	again := b.Spread(0, 16, func(rank int) bool { return rank == 1 || rank == 2 })
	if !slices.Equal(first, []int{1, 2, 4, 8, 15, 14, 12}) || !slices.Equal(again, []int{3}) {
		t.Errorf("it told %v, and then %v", first, again)
	}
}
