package pml_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// smallSteps stay well within the credit, so that no outcome depends on timing. A send often comes right after
// the receive that names it, which is the case that the express paths are for.
var smallSteps = rapid.Custom(func(t *rapid.T) []step {
	s := steps.Filter(func(s step) bool { return s.Kind != "fault" }).Draw(t, "step")
	s.Size = rapid.SampledFrom([]int{8, 0, 33, 1000}).Draw(t, "small size")
	if rapid.Bool().Draw(t, "contiguous") {
		s.Layout = contiguous
	}
	if s.Kind != "send" || rapid.Bool().Draw(t, "unexpected") {
		return []step{s}
	}
	receive := s
	receive.Kind = "receive"
	return []step{receive, s}
})

// observe runs a program, and returns all that can be seen of it: outcomes, counters and credit.
func observe(t tester, program []step, generalOnly bool) (*run, []string) {
	members := setup{Members: ranks, GeneralOnly: generalOnly}.start(t)
	r := &run{members: members, contexts: open(members, 1), express: !generalOnly}
	check(t, r.all(program))
	awaitQuiet(t, members)
	seen := r.outcomes
	for i, m := range members {
		m.locked(func() {
			for _, sample := range m.Control().Metrics() {
				if sample.Labels["protocol"] != "" {
					seen = append(seen, fmt.Sprintf("member %d: %v", i, sample))
				}
			}
			for j := range members {
				seen = append(seen, fmt.Sprintf("member %d with %d: %+v", i, j, m.Control().Credit(j)))
			}
		})
	}
	return r, seen
}

func TestTheExpressPathsDoWhatTheGeneralOnesDo(t *testing.T) {
	var sends, receives, finishes int
	rapid.Check(t, func(t *rapid.T) {
		program := slices.Concat(rapid.SliceOfN(smallSteps, 20, 60).Draw(t, "program")...)
		r, express := observe(t, program, false)
		_, general := observe(t, program, true)
		if len(express) != len(general) {
			t.Fatalf("the express paths give %q, and the general ones %q", express, general)
		}
		for i := range express {
			if express[i] != general[i] {
				t.Fatalf("the express paths give\n%s\nand the general ones\n%s", express[i], general[i])
			}
		}
		sends, receives, finishes = sends+r.taken.sends, receives+r.taken.receives, finishes+r.taken.finishes
	})
	if min(sends, receives, finishes) == 0 {
		t.Errorf("only %d sends, %d receives and %d finishes were express", sends, receives, finishes)
	}
}

func TestTheExpressPathsCloseWithTheGeneralOnesAndNotForATrace(t *testing.T) {
	t.Setenv("MUSTER_TRACE", t.TempDir())
	for name, shut := range map[string]func(*member, *pml.Context){
		"revoked": func(_ *member, c *pml.Context) { c.Revoke() },
		"freed":   func(_ *member, c *pml.Context) { check(t, c.Free()) },
		"closing": func(m *member, _ *pml.Context) { m.Control().BeginClose() },
		"ended":   func(m *member, _ *pml.Context) { m.End(fault.ErrAborted) },
		"peer failed": func(m *member, _ *pml.Context) {
			m.Control().Convict(fault.Verdict{Member: 1, Cause: fault.Unreachable}, fault.Recorded)
		},
	} {
		for _, traced := range []bool{false, true} {
			d := duo{t: t, members: setup{Members: 2, Traced: traced}.start(t)}
			d.contexts = open(d.members, 1)
			d.begin(0, 8)()
			m, c, b := d.members[0], d.contexts[0], datatype.Slice(make([]byte, 8))
			try := func(want bool) {
				_, posted := c.IrecvExpress("Irecv", b, 1, 0)
				sent := c.SendExpress(b, 1, 0)
				_, _, err := c.Isend(b, &p2p.Op{Rank: 1}).Test()
				if posted != want || sent != want || (err == nil) != want {
					t.Errorf("%s, traced %v: posted %v, sent %v, and the general send gave %v", name, traced, posted, sent, err)
				}
			}
			m.locked(func() {
				try(true)
				shut(m, c)
				try(false)
			})
		}
	}
}
