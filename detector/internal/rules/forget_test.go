package rules

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
)

func TestTheForgottenAreNeitherAccusedNorCounted(t *testing.T) {
	const elder, numbered = 5, 1000
	now := time.Now()
	m := New(0, 2, 3*time.Second, now)
	m.SpareArrived(elder, false)
	m.SpareArrived(elder+1, false)
	m.Convicted(elder + 1)
	m.Forgot(&fault.Forgotten{From: 2, To: numbered, Kept: []int{elder}})
	m.SpareArrived(numbered, false)

	m.Learn(now, roster.Event{Kind: roster.Expired, Member: 7, Revision: 9})
	m.Reported(fault.Verdict{Member: 8, Cause: fault.Exited}, now)
	if m.Convicted(elder+1) || len(m.failed)+len(m.accusations)+len(m.reports) > 0 {
		t.Errorf("it keeps the verdicts %v, the accusations %v and the reports %v", m.failed, m.accusations, m.reports)
	}
	if peers := m.Peers(); !slices.Equal(peers, []int{1, elder, numbered}) {
		t.Errorf("the peers are %v", peers)
	}
	h := roster.Hearing{Failed: map[int]bool{}}
	m.excludeSpares(&h)
	if live := count(roster.Dispute{Accused: 1}, &h, m.size).live; live != 4 {
		t.Errorf("a dispute counts %d live members", live)
	}
}
