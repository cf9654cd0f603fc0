package status

import (
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/base/reply"
)

func TestFindings(t *testing.T) {
	waits := func(w reply.Wait) Member {
		var m Member
		m.heard(reply.Reply{Waits: []reply.Wait{w}})
		return m
	}
	on := func(members ...int) Member { return waits(reply.Wait{On: members, Blocked: true}) }
	busy, wildcard := Member{State: Running}, waits(reply.Wait{Any: true, Blocked: true})
	joining := waits(reply.Wait{Kind: reply.Join, Blocked: true})
	for name, test := range map[string]struct {
		members []Member
		want    string
	}{
		"a chain":                  {[]Member{on(1), on(2), busy}, "Rank 2 is not waiting in Muster, and holds up ranks 0-1."},
		"a circle with a tail":     {[]Member{on(1), on(2), on(1), busy}, "Ranks wait in a circle: 1 -> 2 -> 1. If that lasts, it is a deadlock."},
		"a circle with a way out":  {[]Member{on(1), on(0, 2), {State: Silent}}, "Rank 2 is not answering, and holds up ranks 0-1."},
		"a wildcard, one sender":   {[]Member{wildcard, on(0), busy}, "Rank 2 is not waiting in Muster, and holds up ranks 0-1."},
		"a wildcard, many senders": {[]Member{wildcard, on(0), busy, busy}, ""},
		"a request, not a wait":    {[]Member{waits(reply.Wait{On: []int{1}}), busy}, ""},
		"a rank that never came":   {[]Member{joining, {State: Missing}, joining}, "Rank 1 has not joined, and holds up ranks 0,2."},
		"a member with no record":  {[]Member{on(7)}, ""},
	} {
		job := Job{State: Running, Members: test.members}
		for i := range job.Members {
			job.Members[i].Number = i
		}
		job.explain()
		if got := strings.Join(job.findings(), "\n"); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAJobWithNoLeaseIsAbandoned(t *testing.T) {
	job := Job{Name: "a\x1b[2J", State: Running, Size: 2, Members: []Member{{State: Failed}, {Number: 1, State: Silent, LeaseExpired: true}}}
	job.explain()
	var table strings.Builder
	if err := job.WriteTable(&table); err != nil || !strings.HasPrefix(table.String(), "Job a?[2J: abandoned") {
		t.Errorf("got %q and %v", table.String(), err)
	}
}
