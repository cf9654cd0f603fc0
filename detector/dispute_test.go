package detector

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/detector/internal/rules"
	"github.com/muster-ft/muster/internal/base/fault"
)

func side(members ...int) func(a, b int) bool {
	return func(a, b int) bool { return slices.Contains(members, a) && !slices.Contains(members, b) }
}

func pair(x, y int) func(a, b int) bool { return func(a, b int) bool { return a == x && b == y } }

// suspectAcross does what the ranks' PMLs would if all talked to all.
func suspectAcross(members []*member, apart func(a, b int) bool, severed bool) {
	for a, m := range members {
		for b := range members {
			if apart(a, b) || apart(b, a) {
				reach := fault.Silent
				if severed {
					reach = fault.Severed
				}
				m.Reached(b, reach)
			}
		}
	}
}

func TestBrokenLinksLoseExactlyTheWeakerSide(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		size        int
		apart       func(a, b int) bool
		withoutEtcd []int
		severed     bool
		lost        []int
	}{
		"isolated rank":             {size: 5, apart: side(0), lost: []int{0}},
		"cut pair":                  {size: 5, apart: pair(1, 3), lost: []int{3}},
		"cut pair that was reset":   {size: 3, apart: pair(1, 2), severed: true, lost: []int{2}},
		"split":                     {size: 5, apart: side(0, 1), lost: []int{0, 1}},
		"tie":                       {size: 4, apart: side(1, 2), lost: []int{1, 2}},
		"majority without etcd":     {size: 5, apart: side(3, 4), withoutEtcd: []int{0, 1, 2}, lost: []int{0, 1, 2}},
		"pair with one cut off":     {size: 3, apart: pair(0, 2), withoutEtcd: []int{0}, lost: []int{0}},
		"cut pair, by a sample":     {size: 20, apart: pair(1, 3), lost: []int{3}},
		"split, after a sample":     {size: 20, apart: side(0, 1, 2), lost: []int{0, 1, 2}},
		"death with no other proof": {size: 4, apart: side(2), withoutEtcd: []int{2}, severed: true, lost: []int{2}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			if tc.size > 5 {
				c.ttl = 0 // the default, since so many in one process are slow to testify
			}
			members := c.form(tc.size)
			c.cut(tc.apart)
			for _, rank := range tc.withoutEtcd {
				members[rank].cutOff()
			}
			suspectAcross(members, tc.apart, tc.severed)

			for rank, m := range members {
				if slices.Contains(tc.lost, rank) {
					continue
				}
				var lost []int
				eventually(t, "the losers are convicted", func() bool {
					verdicts, _ := m.heard()
					lost = nil
					for _, v := range verdicts {
						lost = append(lost, v.Member)
					}
					return len(lost) >= len(tc.lost)
				})
				if slices.Sort(lost); !slices.Equal(lost, tc.lost) {
					t.Fatalf("member %d heard of %v, want %v", rank, lost, tc.lost)
				}
			}
			for _, rank := range tc.lost {
				members[rank].heal()
				members[rank].wantEnd(t, fault.ErrFenced, "")
			}
			if verdicts := c.keys("/verdicts/"); len(verdicts) != len(tc.lost) {
				t.Errorf("etcd has verdicts %v, want only those of %v", verdicts, tc.lost)
			}
		})
	}
}

func TestMemberThatIsOnlySlowIsNotDisputed(t *testing.T) {
	c := newCluster(t)
	members := c.form(2)
	members[1].set(func() { members[1].silent = true })
	members[0].Reached(1, fault.Severed)
	eventually(t, "it has been probed well past the patience", func() (enough bool) {
		members[1].set(func() { enough = members[1].probes > 6*rules.WitnessAttempts })
		return enough
	})
	if keys := c.keys("/dispute"); len(keys) > 0 {
		t.Errorf("a dispute was opened: %v", keys)
	}
}

func TestLinksThatConnectButNeverAnswerAreDisputedAfterTheGrace(t *testing.T) {
	c := newCluster(t)
	members := c.form(3)
	for _, m := range members {
		m.set(func() { m.silent = true })
	}
	members[0].update(func() { members[0].rules.Suspected(time.Now().Add(-rules.LeaseGrace), 2, false) })
	members[1].wantVerdicts(t, fault.Verdict{Member: 2, Cause: fault.Unreachable})
}

func TestAWitnessThatCannotReadACardTakesNoSide(t *testing.T) {
	c := newCluster(t)
	witness := c.join(0, 2) // which has no table before Form
	c.join(1, 2)
	witness.cutOff()
	if found := witness.testReach(1, witness.witnessTest()); found != rules.Untested {
		t.Errorf("the finding is %v", found)
	}
}
