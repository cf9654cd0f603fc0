package rules

import (
	"slices"

	"github.com/muster-ft/muster/internal/job/roster"
)

// phase is how long the witnesses have had when their testimony is read.
type phase uint8

const (
	early   phase = iota
	overdue       // long enough for tests that fail
	closing       // the read is the last
)

// outcome is what a read of the testimony leads to.
type outcome uint8

const (
	undecided outcome = iota // more testimony is needed
	decided                  // the losers are known, and may be nobody
	split                    // the sample cannot say who they are
)

// lateWitnesses is how many of a sample a cut pair's dispute does not wait for.
const lateWitnesses = 2

// rule says who loses a dispute, among members numbered below size.
//
// An urgent dispute convicts the accused if most of those asked have testified and none can reach it. In any other,
// each member that reaches just one party is on that party's side, and the smaller side loses. On a tie, the side
// with the lowest member wins. Nobody loses while the witnesses that are still to come could change the outcome,
// unless the rest show that there are no sides.
//
// A sample decides only what costs one of the parties: a cut pair, and an accused that is heard of nowhere.
func rule(d roster.Dispute, h *roster.Hearing, size int, now phase) (losers []int, _ outcome) {
	wait := undecided
	if now == closing {
		wait = decided
	}
	accuser, accuserHeard := h.Testimonies[d.Accuser]
	accused, accusedHeard := h.Testimonies[d.Accused]
	switch {
	case h.HasFailed(d.Accuser) || h.HasFailed(d.Accused) || accuser.Accused || accused.Accuser:
		return nil, decided
	case accuser.Short || accused.Short:
		return nil, decided // that explains the lack of a link, and it may pass
	case !accuserHeard:
		return nil, wait
	}

	t, sampled := count(d, h, size), d.Sample() != nil
	switch {
	case d.Urgent && t.reached:
		return nil, decided
	case d.Urgent && 2*t.heard > t.live-1:
		return []int{d.Accused}, decided
	case d.Urgent:
		return nil, wait
	case sampled && accusedHeard && (t.troubled > 0 || accuser.Wider || accused.Wider), sampled && !accusedHeard && t.theirs != nil:
		return nil, split
	case sampled && now == closing && t.troubled+t.neutral == 0:
		return nil, split // nobody in it has said anything
	}

	awaited := t.late
	if t.troubled == 0 && t.neutral > t.late && (now == closing || now == overdue && sampled && t.late <= lateWitnesses) {
		awaited = 0
	}
	// An accused that cannot reach etcd counts only where others speak for it.
	weight := len(t.theirs)
	if !accusedHeard {
		t.theirs = append(t.theirs, d.Accused)
		weight += min(weight, 1)
		if h.Leased[d.Accused] {
			awaited++
		}
	}
	margin := len(t.ours) - weight
	switch {
	case awaited > 0 && (now != closing || max(margin, -margin) <= awaited), sampled && t.troubled+t.neutral == 0:
		return nil, wait
	case margin > 0, margin == 0 && slices.Min(t.ours) < slices.Min(t.theirs):
		return t.theirs, decided
	}
	return t.ours, decided
}

// tally sums up the testimony of those that were asked. One that could not try counts only as live.
type tally struct {
	live, heard  int
	reached      bool  // somebody reaches the accused
	ours, theirs []int // reach just the accuser, and just the accused

	// Of those that are no party, so many reach both, reach fewer, and hold a lease but have yet to testify.
	neutral, troubled, late int
}

func count(d roster.Dispute, h *roster.Hearing, size int) (t tally) {
	asked := d.Sample()
	if asked == nil {
		asked = slices.Collect(h.Forgotten.Others(size))
	}
	for _, member := range asked {
		if h.HasFailed(member) {
			continue
		}
		said, heard := h.Testimonies[member]
		t.live++
		t.reached = t.reached || said.Accused
		if said.Short {
			continue
		}
		if heard {
			t.heard++
		}
		switch {
		case said.Accuser && !said.Accused:
			t.ours = append(t.ours, member)
		case said.Accused && !said.Accuser:
			t.theirs = append(t.theirs, member)
		}
		switch {
		case member == d.Accuser || member == d.Accused:
		case said.Accuser && said.Accused:
			t.neutral++
		case heard:
			t.troubled++
		case h.Leased[member]:
			t.late++
		}
	}
	return t
}
