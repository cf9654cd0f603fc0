package history

import (
	"fmt"
	"slices"
	"time"
)

// MaxPause is the longest that a pair may go without a message while only etcd is troubled. It is
// below the lease period, so that traffic which waits for etcd cannot pass.
const MaxPause = 2 * time.Second

func checkProgress(h *History, fail complaint) {
	for e := range h.Of(Crashed) {
		fail("rank %d: %s", e.Rank, e.Text)
	}
	survivors := h.Survivors()
	if len(survivors) == 0 {
		fail("no rank survived")
	}
	var healed Time
	for _, f := range h.Faults {
		healed = max(healed, f.Landed, f.Healed)
		if f.SparesData() {
			if pause := h.LongestPause(f); pause > MaxPause {
				fail("traffic paused for %.1f s around %q", pause.Seconds(), f)
			}
		} else if f.Action == CutRail {
			for _, p := range h.silent(f.Landed, f.Healing) {
				fail("nothing went from rank %d to rank %d over the other rail", p.from, p.to)
			}
		}
	}
	for _, text := range h.Stalled(healed) {
		fail("%s", text)
	}
	for _, rank := range survivors {
		if _, ok := h.First(rank, Closed); !ok {
			fail("rank %d did not close", rank)
		}
	}
}

// Stalled says what the survivors have yet to do since a given time: pass a message between every
// pair, and finish an agreement without error on a communicator of exactly the survivors.
func (h *History) Stalled(since Time) []string {
	var missing []string
	for _, p := range h.silent(since, never) {
		missing = append(missing, fmt.Sprintf("no new message went from rank %d to rank %d", p.from, p.to))
	}
	for _, rank := range h.Survivors() {
		if _, ok := h.Recovered(rank, since); !ok {
			missing = append(missing, fmt.Sprintf("rank %d finished no new agreement among the survivors", rank))
		}
	}
	return missing
}

const never = Time(1<<63 - 1)

// silent lists the pairs of survivors between which no message was both sent and received in a period.
func (h *History) silent(from, to Time) []pair {
	began, heard := h.sendings(), map[pair]bool{}
	for e := range h.Of(Received) {
		if m := e.message(); began[m] > from && e.At < to {
			heard[m.pair] = true
		}
	}
	return slices.DeleteFunc(pairs(h.Survivors()), func(p pair) bool { return heard[p] })
}

// Recovered says when a rank first finished, without error, an agreement that it began after a given
// time on a communicator of exactly the survivors.
func (h *History) Recovered(rank int, since Time) (Time, bool) {
	survivors := h.Survivors()
	var proposal Event
	for _, e := range h.Events {
		switch {
		case e.Rank != rank:
		case e.Kind == Proposing:
			proposal = e
		case e.Kind == Agreed && !e.Failed && proposal.At > since && slices.Equal(proposal.Ranks, survivors):
			return e.At, true
		}
	}
	return 0, false
}

// LongestPause returns the longest that a survivor went without a message from another, among the
// gaps that overlap the fault or follow it.
func (h *History) LongestPause(f Fault) time.Duration {
	survivors, last := h.Survivors(), map[pair]Time{}
	var longest time.Duration
	for e := range h.Of(Received) {
		p := e.message().pair
		if before, ok := last[p]; ok && e.At > f.Began && slices.Contains(survivors, p.from) && slices.Contains(survivors, p.to) {
			longest = max(longest, e.At-before)
		}
		last[p] = e.At
	}
	return longest
}

// Detection returns how long it took until every survivor knew of every rank that the fault cost the
// job. It is false if there is no such rank, or a survivor that does not know.
func (h *History) Detection(f Fault) (time.Duration, bool) {
	verdicts := h.verdicts()
	var longest time.Duration
	found := false
	for rank, cause := range h.Doomed() {
		if cause.Began != f.Began {
			continue
		}
		known, ok := knownToAll(rank, h.Survivors(), verdicts)
		if !ok {
			return 0, false
		}
		longest, found = max(longest, known-h.Onset(f)), true
	}
	return longest, found
}

// knownToAll says when the last survivor learnt that a rank had failed.
func knownToAll(dead int, survivors []int, verdicts map[pair]Event) (last Time, ok bool) {
	for _, rank := range survivors {
		v, knows := verdicts[pair{rank, dead}]
		if !knows {
			return 0, false
		}
		last = max(last, v.At)
	}
	return last, len(survivors) > 0
}

// Onset returns the last moment at which a fault is known not to have struck. Docker takes a
// while to act, and a rank that still writes events has been neither killed nor paused.
func (h *History) Onset(f Fault) Time {
	if f.Action != Kill && f.Action != Pause || f.Machine != "" {
		return f.Began
	}
	lastSigns := make([]Time, len(f.Ranks))
	for _, e := range h.Events {
		if i := slices.Index(f.Ranks, e.Rank); i >= 0 && e.At < f.Landed {
			lastSigns[i] = max(lastSigns[i], e.At)
		}
	}
	return max(f.Began, slices.Min(lastSigns))
}
