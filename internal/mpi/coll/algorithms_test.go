package coll_test

import (
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/coll/colltest"
)

func buffer(v colltest.View) datatype.Buffer { return datatype.Strided(v.Memory, v.Count, 1, v.Stride) }

func check(t *testing.T, c colltest.Case, site coll.Site) {
	t.Helper()
	op := datatype.Operator{Builtin: datatype.Sum}
	if c.Ordered {
		op = datatype.NewOperator(colltest.Compose, false)
	}
	passed := false
	defer func() {
		if !passed {
			t.Log("in", c, "on", site)
		}
	}()
	arguments := make([]*colltest.Arguments, c.Ranks)
	coll.Play(t, site, func(rank int) coll.Call {
		a := c.At(rank)
		arguments[rank] = a
		return coll.Call{
			Kind: c.Kind, Root: c.Root, Op: op,
			Send: buffer(a.Send), Recv: buffer(a.Recv), SendCounts: a.SendCounts, RecvCounts: a.RecvCounts,
		}
	})
	for rank, a := range arguments {
		if err := a.Check(); err != nil {
			t.Fatalf("rank %d: %v", rank, err)
		}
	}
	passed = true
}

// placements returns one host with and without enough cores, hosts filled in turn, and hosts that take ranks in rotation.
func placements(c colltest.Case) []coll.Site {
	all := []coll.Site{{Hosts: make([]int, c.Ranks)}}
	if c.Kind == coll.Bcast || c.Kind == coll.Reduce || c.Kind == coll.Allreduce {
		all = append(all, coll.Site{Hosts: make([]int, c.Ranks)}, coll.Site{Hosts: make([]int, c.Ranks)})
		for rank := range c.Ranks {
			all[1].Hosts[rank], all[2].Hosts[rank] = rank/4, rank%5
		}
	}
	if c.Kind == coll.Allreduce || c.Kind == coll.Allgather || c.Kind == coll.Bcast {
		all = append(all, coll.Site{Hosts: make([]int, c.Ranks), Oversubscribed: true, SharesMemory: true})
	}
	return all
}

var rankCounts = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17}

func TestSmallSchedulesEqualTheSerialAnswer(t *testing.T) {
	t.Parallel()
	for _, ranks := range rankCounts {
		for c := range colltest.Variants(ranks) {
			for c.Root = 0; c.Root == 0 || c.Rooted() && c.Root < ranks; c.Root++ {
				for _, c.Count = range []int{0, 1, 5, 131} {
					for _, site := range placements(c) {
						check(t, c, site)
					}
				}
			}
		}
	}
}

func TestAlltoallOfMoreRanksThanAreInFlight(t *testing.T) {
	check(t, colltest.Case{Kind: coll.Alltoall, Ranks: 40, Count: 17}, coll.Site{Hosts: make([]int, 40)})
}

func TestDirectAllreduceInOneSlabAndInSeveral(t *testing.T) {
	for ranks, count := range map[int]int{2: 140001, 3: 24577, 5: 170003} {
		for c := range colltest.Variants(ranks) {
			if c.Count = count; c.Kind == coll.Allreduce && !c.Strided {
				check(t, c, coll.Site{Hosts: make([]int, ranks), Oversubscribed: ranks == 3})
			}
		}
	}
}

func TestCrowdedAllreduceBetweenHostsInSeveralSlabs(t *testing.T) {
	for _, ranks := range []int{3, 4} {
		site := coll.Site{Hosts: []int{0, 1, 2, 3}[:ranks], Oversubscribed: true}
		for c := range colltest.Variants(ranks) {
			if c.Count = 300007; c.Kind == coll.Allreduce && !c.Strided {
				check(t, c, site)
			}
		}
	}
}
