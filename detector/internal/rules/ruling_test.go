package rules

import (
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/job/roster"
)

func TestRuling(t *testing.T) {
	// Each member's testimony: it reaches the accuse(r), the accuse(d), (b)oth or (n)either; or it
	// is (s)ilent, silent and (e)xpired, or has (f)ailed. Member 0 accuses the last.
	for _, tc := range []struct {
		members                string
		urgent, sampled, wider bool
		read                   phase
		losers                 []int
		want                   outcome
	}{
		{members: "rrd", losers: []int{2}, want: decided},
		{members: "rdd", losers: []int{0}, want: decided},
		{members: "rbnd", losers: []int{3}, want: decided},
		{members: "rde", losers: []int{0}, want: decided},
		{members: "ree", losers: []int{2}, want: decided},
		{members: "rffd", losers: []int{3}, want: decided},
		{members: "brd", want: decided},
		{members: "rrb", want: decided},
		{members: "rrf", want: decided},
		{members: "srd"},
		{members: "rrrsd"},
		{members: "rrrsd", read: closing, losers: []int{4}, want: decided},
		{members: "rsss", read: closing, want: decided},
		{members: "rrsd", read: closing, want: decided},
		{members: "rbbsd", read: overdue},
		{members: "rbbsd", read: closing, losers: []int{4}, want: decided},
		{members: "rbsd", read: closing, want: decided},
		{members: "rbbbdsd", read: closing, want: decided},
		{members: "rbbbs", read: closing, want: decided},
		{members: "rbbbbd", sampled: true, losers: []int{5}, want: decided},
		{members: "rbbbsd", sampled: true},
		{members: "rbbbsd", sampled: true, read: overdue, losers: []int{5}, want: decided},
		{members: "rbbbbsssd", sampled: true, read: overdue},
		{members: "rbbbbd", sampled: true, wider: true, want: split},
		{members: "rbbbrd", sampled: true, want: split},
		{members: "rbbbnd", sampled: true, want: split},
		{members: "rrrrde", sampled: true, want: split},
		{members: "rrrrrs", sampled: true, wider: true, read: overdue},
		{members: "rrrrrs", sampled: true, wider: true, read: closing, losers: []int{5}, want: decided},
		{members: "reeeed", sampled: true},
		{members: "reeeed", sampled: true, read: closing, want: split},
		{members: "rnnsss", sampled: true, urgent: true, losers: []int{5}, want: decided},
		{members: "rnnss", urgent: true, losers: []int{4}, want: decided},
		{members: "rnsss", urgent: true},
		{members: "rnsss", urgent: true, read: closing, want: decided},
		{members: "rnnds", urgent: true, want: decided},
		{members: "rnnnd", urgent: true, want: decided},
		{members: "rs", urgent: true, losers: []int{1}, want: decided},
	} {
		h := roster.Hearing{Testimonies: map[int]roster.Testimony{}, Leased: map[int]bool{}, Failed: map[int]bool{}}
		for member, said := range tc.members {
			h.Leased[member], h.Failed[member] = said != 'e' && said != 'f', said == 'f'
			if said != 's' && h.Leased[member] {
				h.Testimonies[member] = roster.Testimony{Accuser: said == 'r' || said == 'b', Accused: said == 'd' || said == 'b'}
			}
		}
		dispute := roster.Dispute{Accused: len(tc.members) - 1, Urgent: tc.urgent}
		size := len(tc.members)
		if tc.sampled {
			for member := 1; member < dispute.Accused; member++ {
				dispute.Witnesses = append(dispute.Witnesses, member)
			}
			size *= 100
			h.Testimonies[0] = roster.Testimony{Accuser: true, Wider: tc.wider}
		}
		if losers, got := rule(dispute, &h, size, tc.read); !slices.Equal(losers, tc.losers) || got != tc.want {
			t.Errorf("%+v: got losers %v, outcome %v", tc, losers, got)
		}
	}
}
