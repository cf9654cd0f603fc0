package history

import (
	"fmt"
	"slices"
	"time"
)

// A Checker judges one promise.
type Checker struct {
	Name  string
	check func(h *History, fail complaint)
}

type complaint func(format string, args ...any)

// Landed names the checker that fails a run in which a fault had no effect.
const Landed = "fault landed"

// Checkers lists them all.
var Checkers = []Checker{
	{Landed, checkLanded},
	{"once and in order", checkDelivery},
	{"agreement uniform", checkAgreement},
	{"verdicts final", checkVerdicts},
	{"fenced ranks silent", checkFencing},
	{"no needless death", checkLoss},
	{"progress after healing", checkProgress},
}

// A Violation is a broken promise.
type Violation struct{ Checker, Text string }

func (v Violation) String() string { return v.Checker + ": " + v.Text }

// maxComplaints is for each checker. One lost message upsets all that follow it.
const maxComplaints = 5

// Check judges a finished history.
func (h *History) Check() []Violation {
	var violations []Violation
	for _, c := range Checkers {
		count := 0
		c.check(h, func(format string, args ...any) {
			if count++; count <= maxComplaints {
				violations = append(violations, Violation{c.Name, fmt.Sprintf(format, args...)})
			}
		})
		if count > maxComplaints {
			violations = append(violations, Violation{c.Name, fmt.Sprintf("and %d more", count-maxComplaints)})
		}
	}
	return violations
}

func checkLanded(h *History, fail complaint) {
	if len(h.Faults) == 0 {
		fail("no fault was injected")
	}
	for _, f := range h.Faults {
		if f.Proof == "" {
			fail("%q had no effect that could be seen", f)
		}
	}
}

// checkDelivery wants each rank to have received a prefix of what each other sent, and survivors all of it.
func checkDelivery(h *History, fail complaint) {
	began, sent, received := h.sendings(), map[pair]int{}, map[pair]int{}
	for m := range began {
		sent[m.pair]++
	}
	for e := range h.Of(Received) {
		m := e.message()
		at, wasSent := began[m]
		switch {
		case e.Text != "":
			fail("message %d from rank %d to rank %d was damaged: %s", m.seq, m.from, m.to, e.Text)
		case !wasSent || at > e.At:
			fail("rank %d received message %d from rank %d, which had not sent it", m.to, m.seq, m.from)
		case m.seq != received[m.pair]+1:
			fail("rank %d received message %d from rank %d after message %d", m.to, m.seq, m.from, received[m.pair])
		}
		received[m.pair] = m.seq
	}
	for _, p := range pairs(h.Survivors()) {
		if received[p] < sent[p] {
			fail("rank %d sent %d messages to rank %d, which received %d", p.from, sent[p], p.to, received[p])
		}
	}
}

// checkAgreement binds only the survivors: a rank that decides and then dies may have seen another result.
func checkAgreement(h *History, fail complaint) {
	survivors, proposals := h.Survivors(), h.turns(Proposing)
	for _, kind := range []Kind{Agreed, Shrunk} {
		results, judged := h.turns(kind), map[int]bool{}
		for e := range h.Of(kind) {
			if !slices.Contains(survivors, e.Rank) || judged[e.Seq] {
				continue
			}
			judged[e.Seq] = true
			for _, rank := range survivors {
				switch other, ok := results[turn{rank, e.Seq}]; {
				case !ok:
					fail("round %d: rank %d %s, and rank %d never did", e.Seq, e.Rank, kind, rank)
				case other.outcome() != e.outcome():
					fail("round %d: rank %d got %s, and rank %d got %s", e.Seq, e.Rank, e.outcome(), rank, other.outcome())
				}
			}
			if kind == Agreed {
				checkFlags(h, e, proposals, survivors, fail)
			} else if missing := Without(survivors, e.Ranks); len(missing) > 0 {
				fail("round %d: the shrink left out live %s", e.Seq, Name("rank", missing))
			}
		}
	}
}

func (e Event) outcome() string {
	switch {
	case e.Kind == Shrunk:
		return Name("rank", e.Ranks)
	case e.Failed:
		return fmt.Sprintf("%#x and ErrProcFailed", e.Flags)
	}
	return fmt.Sprintf("%#x", e.Flags)
}

// checkFlags wants the AND of every survivor's proposal and perhaps others'. Without an error, no
// member may be left out, since the workload acknowledges no failure on that communicator.
func checkFlags(h *History, result Event, proposals map[turn]Event, survivors []int, fail complaint) {
	needed := survivors
	if !result.Failed {
		needed = slices.Concat(survivors, Without(proposals[result.turn()].Ranks, survivors))
	}
	least := ^uint64(0)
	for _, rank := range h.Ranks() {
		p, proposed := proposals[turn{rank, result.Seq}]
		if proposed {
			least &= p.Flags
		}
		if slices.Contains(needed, rank) && (!proposed || result.Flags&^p.Flags != 0) {
			fail("round %d: the result %s leaves out rank %d", result.Seq, result.outcome(), rank)
		}
	}
	if cleared := least &^ result.Flags; cleared != 0 {
		fail("round %d: nobody proposed to clear the bits %#x", result.Seq, cleared)
	}
}

// checkVerdicts wants every survivor to learn of every loss once, and never to go back on it.
func checkVerdicts(h *History, fail complaint) {
	verdicts, lost, survivors := h.verdicts(), h.Lost(), h.Survivors()
	told := map[pair]bool{}
	for e := range h.Of(Verdict) {
		if told[pair{e.Rank, e.Peer}] {
			fail("rank %d was told twice that rank %d had failed", e.Rank, e.Peer)
		}
		told[pair{e.Rank, e.Peer}] = true
	}
	for _, rank := range survivors {
		for _, dead := range lost {
			if !told[pair{rank, dead}] {
				fail("rank %d never learnt that rank %d had failed", rank, dead)
			}
		}
		if e, ok := h.First(rank, Closing); ok && !slices.Equal(slices.Sorted(slices.Values(e.Ranks)), lost) {
			fail("at the end rank %d listed %s as failed, but the job had lost %s", rank, Name("rank", e.Ranks), Name("rank", lost))
		}
	}
	shrinks := h.turns(Shrinking)
	for e := range h.Of(Shrunk) {
		for _, member := range e.Ranks {
			if v, ok := verdicts[pair{e.Rank, member}]; ok && v.At < shrinks[e.turn()].At {
				fail("round %d: rank %d knew that rank %d had failed, and its shrink kept it", e.Seq, e.Rank, member)
			}
		}
	}
}

// checkFencing wants nothing that a convicted rank sends to be delivered, and that rank to stop.
func checkFencing(h *History, fail complaint) {
	verdicts, began := h.verdicts(), h.sendings()
	broken := map[pair]bool{}
	for _, e := range h.Events {
		m := e.message()
		if e.Kind == Broken {
			broken[m.pair] = true
		}
		if e.Kind != Received {
			continue
		}
		if v, ok := verdicts[pair{m.to, m.from}]; ok && began[m] > v.At {
			fail("rank %d received message %d, which rank %d sent after it had been declared failed", m.to, m.seq, m.from)
		} else if broken[m.pair] {
			fail("rank %d received message %d from rank %d after ErrProcFailed", m.to, m.seq, m.from)
		}
	}
	checkCarryingOn(h, verdicts, fail)
	for _, rank := range Without(h.Lost(), h.killed()) {
		if _, ok := h.First(rank, Fenced); !ok {
			fail("rank %d was declared failed and never got ErrFenced", rank)
		}
	}
}

// checkCarryingOn lets a convicted rank finish only agreements that every survivor had entered before
// convicting it. Their contributions to those may be on the wire already, and cannot be called back.
func checkCarryingOn(h *History, verdicts map[pair]Event, fail complaint) {
	proposals, survivors := h.turns(Proposing), h.Survivors()
	for e := range h.Of(Agreed) {
		for _, rank := range survivors {
			v, convicted := verdicts[pair{rank, e.Rank}]
			if p, entered := proposals[turn{rank, e.Seq}]; convicted && (!entered || p.At > v.At) {
				fail("rank %d carried on: it finished round %d, which rank %d had not entered when it declared it failed", e.Rank, e.Seq, rank)
			}
		}
	}
}

// verdictInFlight is how long after a fault has healed a verdict may appear that was reached before.
const verdictInFlight = time.Second

// checkLoss wants exactly the loss that the faults call for, and none of it early or late.
func checkLoss(h *History, fail complaint) {
	doomed, earliest, reported := h.Doomed(), map[int]Time{}, map[int]bool{}
	for _, e := range h.Events {
		rank, condemned := e.condemns()
		if at, seen := earliest[rank]; condemned && (!seen || e.At < at) {
			earliest[rank] = e.At
		}
		if !condemned || reported[rank] {
			continue
		}
		switch f, ok := doomed[rank]; {
		case !ok:
			fail("rank %d was lost (%s), and no fault called for it", rank, e.Text)
		case e.At < f.Began:
			fail("rank %d was lost (%s) before %q", rank, e.Text, f)
		case e.At < f.Began+f.patience(e):
			fail("rank %d was lost (%s) %.1f s into its grace period", rank, e.Text, (e.At - f.Began).Seconds())
		default:
			continue
		}
		reported[rank] = true
	}
	for _, rank := range h.Ranks() {
		f, ok := doomed[rank]
		switch at, lost := earliest[rank]; {
		case ok && !lost && !f.Brief:
			fail("%q should have cost the job rank %d", f, rank)
		case ok && lost && f.Brief && at > f.Healed+verdictInFlight:
			fail("rank %d was lost %.1f s after %q had healed", rank, (at - f.Healed).Seconds(), f)
		}
	}
}

// patience is how long after the fault began a rank must be spared the given event.
func (f Fault) patience(e Event) Time {
	// The grace period may count from the last renewal of the lease before the fault.
	const renewal = time.Second
	cutOff := e.Kind == Fenced && f.Action == Cut && slices.Contains(f.Stranded, e.Rank) && e.At < f.Healing
	if f.Action == CutEtcd || cutOff {
		return Grace - renewal
	}
	return 0
}
