package history_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/muster-ft/muster/internal/tool/campaign/history"
	"github.com/muster-ft/muster/internal/tool/campaign/history/historytest"
)

func outage() *History {
	return historytest.Endured(Fault{Action: KillEtcd, Members: []int{0, 1, 2}})
}

func railCut() *History {
	return historytest.Endured(Fault{Action: CutRail, Ranks: []int{0}, Peers: []int{1, 2}})
}

// A flaw spoils a good history.
type flaw func(*History)

type filter func(Event) bool

// at matches a rank's events of one kind: those with the given Seq, if there is one.
func at(rank int, kind Kind, seq ...int) filter {
	return func(e Event) bool {
		return e.Rank == rank && e.Kind == kind && (seq == nil || slices.Contains(seq, e.Seq))
	}
}

func drop(match filter) flaw {
	return func(h *History) { h.Events = slices.DeleteFunc(h.Events, match) }
}

func change(match filter, edit func(*Event)) flaw {
	return func(h *History) {
		for i := range h.Events {
			if match(h.Events[i]) {
				edit(&h.Events[i])
			}
		}
	}
}

// add puts events at the end, in the sixth second.
func add(events ...Event) flaw {
	return func(h *History) {
		for i, e := range events {
			e.At = 6*time.Second + Time(i)
			h.Events = append(h.Events, e)
		}
	}
}

func fault(edit func(*Fault)) flaw { return func(h *History) { edit(&h.Faults[0]) } }

func anyRank(kind Kind, seq ...int) filter {
	return func(e Event) bool { return at(e.Rank, kind, seq...)(e) }
}

// delay holds back the messages that were sent during the fault until it has healed.
var delay = change(anyRank(Received, 2, 3, 4), func(e *Event) { e.At = 4700*time.Millisecond + Time(e.Seq) })

type badHistory struct {
	name      string
	good      func() *History
	flaw      flaw
	complaint string
}

var isolation = historytest.Isolation

var badHistories = map[string][]badHistory{
	"fault landed": {
		{"no fault", outage, func(h *History) { h.Faults = nil }, "no fault was injected"},
		{"no effect", outage, fault(func(f *Fault) { f.Proof = "" }), "had no effect"},
	},
	"once and in order": {
		{"gap", outage, drop(at(1, Received, 3)), "message 4 from rank 0 after message 2"},
		{"lost tail", outage, drop(at(1, Received, 5)), "sent 5 messages to rank 1, which received 4"},
		{"repeat", outage, add(Event{Rank: 1, Kind: Received, Seq: 5}), "message 5 from rank 0 after message 5"},
		{"swap", outage, change(at(1, Received, 2, 3), func(e *Event) { e.Seq, e.At = 5-e.Seq, 4*time.Second }), "message 3 from rank 0 after message 1"},
		{"never sent", outage, add(Event{Rank: 1, Kind: Received, Seq: 6}), "had not sent it"},
		{"before it was sent", outage, change(at(1, Received, 2), func(e *Event) { e.At -= time.Second }), "had not sent it"},
		{"damage", outage, change(at(1, Received, 2), func(e *Event) { e.Text = "short" }), "was damaged"},
		{"gap from a lost rank", isolation, drop(at(0, Received, 1)), "message 2 from rank 1 after message 0"},
	},
	"agreement uniform": {
		{"flags differ", outage, change(at(2, Agreed, 2), func(e *Event) { e.Flags |= 1 }), "rank 0 got 0xf8, and rank 2 got 0xf9"},
		{"errors differ", isolation, change(at(1, Agreed, 3), func(e *Event) { e.Failed = false }), "ErrProcFailed, and rank 1 got 0xfc"},
		{"one never decides", outage, drop(at(0, Agreed, 2)), "rank 0 never did"},
		{"a survivor's flags ignored", outage, change(anyRank(Agreed, 2), func(e *Event) { e.Flags |= 2 }), "leaves out rank 1"},
		{"flags made up", outage, change(anyRank(Agreed, 2), func(e *Event) { e.Flags &^= 0x10 }), "nobody proposed"},
		{"a death hidden", isolation, change(anyRank(Agreed, 3), func(e *Event) { e.Failed = false }), "leaves out rank 2"},
		{"shrinks differ", isolation, change(at(1, Shrunk), func(e *Event) { e.Ranks = []int{1, 0} }), "rank 1 got ranks 1, 0"},
		{"a survivor shrunk away", isolation, change(anyRank(Shrunk), func(e *Event) { e.Ranks = []int{0} }), "left out live rank 1"},
	},
	"verdicts final": {
		{"one never learns", isolation, drop(at(1, Verdict)), "rank 1 never learnt that rank 2"},
		{"told twice", isolation, add(Event{Kind: Verdict, Peer: 2}), "told twice"},
		{"withdrawn", isolation, change(at(0, Closing), func(e *Event) { e.Ranks = nil }), "listed no rank as failed"},
		{"taken back in", isolation, change(anyRank(Shrunk), func(e *Event) { e.Ranks = []int{0, 1, 2} }), "its shrink kept it"},
		{"fenced unknown to the rest", outage, add(Event{Rank: 2, Kind: Fenced}), "rank 0 never learnt that rank 2"},
	},
	"fenced ranks silent": {
		{"heard", isolation, add(Event{Rank: 1, Kind: Received, Peer: 2, Seq: 2}), "sent after it had been declared failed"},
		{"heard after the error", isolation, add(Event{Kind: Broken, Peer: 2}, Event{Kind: Received, Peer: 2, Seq: 2}), "after ErrProcFailed"},
		{"carries on alone", isolation, add(Event{Rank: 2, Kind: Agreed, Seq: 2}), "rank 2 carried on"},
		{"carries on with the survivors", isolation, add(Event{Rank: 2, Kind: Agreed, Seq: 3}), "rank 2 carried on"},
		{"never told", isolation, drop(at(2, Fenced)), "never got ErrFenced"},
	},
	"no needless death": {
		{"to an etcd outage", outage, add(Event{Kind: Verdict, Peer: 1}), "rank 1 was lost"},
		{"to a lost rail", railCut, add(Event{Rank: 1, Kind: Fenced}), "rank 1 was lost"},
		{"one too many", isolation, add(Event{Kind: Verdict, Peer: 1}), "rank 1 was lost"},
		{"both sides carry on", isolation, add(Event{Rank: 2, Kind: Verdict}), "rank 0 was lost"},
		{"the wrong side", isolation, fault(func(f *Fault) { f.Stranded = f.Peers }), "rank 2 was lost"},
		{"before the fault", isolation, fault(func(f *Fault) { f.Began = 4 * time.Second }), "before"},
		{"nobody", outage, fault(func(f *Fault) { f.Action, f.Ranks = Pause, []int{1} }), "should have cost the job rank 1"},
		{"another than a brief fault's victim", isolation, fault(func(f *Fault) { f.Brief, f.Ranks, f.Peers = true, []int{1}, []int{0, 2} }), "rank 2 was lost"},
		{"long after healing", isolation, fault(func(f *Fault) { f.Brief, f.Healed = true, 1700*time.Millisecond }), "had healed"},
		{"in its grace period", isolation, fault(func(f *Fault) { f.Action, f.Stranded, f.Healing = CutEtcd, f.Ranks, 2*Grace }), "into its grace period"},
		{"fences itself early", isolation, fault(func(f *Fault) { f.Stranded, f.Healing = f.Ranks, 2*Grace }), "into its grace period"},
	},
	"progress after healing": {
		{"no traffic", outage, drop(at(1, Received, 5)), "no new message went from rank 0 to rank 1"},
		{"no agreement", isolation, drop(at(1, Agreed, 5)), "rank 1 finished no new agreement"},
		{"never shrinks", isolation, change(anyRank(Proposing, 5), func(e *Event) { e.Ranks = []int{0, 1, 2} }), "no new agreement"},
		{"hangs in Close", outage, drop(at(2, Closed)), "rank 2 did not close"},
		{"crashes", outage, add(Event{Kind: Crashed, Text: "a wrong sum"}), "a wrong sum"},
		{"waits for etcd", outage, delay, "traffic paused for 3.7 s"},
		{"waits for the rail", railCut, delay, "over the other rail"},
		{"all lost", isolation, add(Event{Kind: Fenced}, Event{Rank: 1, Kind: Fenced}), "no rank survived"},
	},
}

func TestEachCheckerRejectsBadHistories(t *testing.T) {
	for _, checker := range Checkers {
		if len(badHistories[checker.Name]) == 0 {
			t.Errorf("%q has no bad history", checker.Name)
		}
		for _, bad := range badHistories[checker.Name] {
			t.Run(checker.Name+"/"+bad.name, func(t *testing.T) {
				h := bad.good()
				if found := h.Check(); found != nil {
					t.Fatalf("the history is rejected before it is spoilt: %v", found)
				}
				bad.flaw(h)
				found := h.Check()
				if !slices.ContainsFunc(found, func(v Violation) bool {
					return v.Checker == checker.Name && strings.Contains(v.Text, bad.complaint)
				}) {
					t.Errorf("got %q, want a complaint with %q", found, bad.complaint)
				}
			})
		}
	}
}

func TestCheckersAllowWhatIsAllowed(t *testing.T) {
	for name, oddity := range map[string]flaw{
		"a message from before the verdict comes after it": add(Event{Kind: Received, Peer: 2, Seq: 2}),
		"a lost rank saw another result":                   change(at(2, Agreed, 1), func(e *Event) { e.Failed = true }),
		"a lost rank finishes late a round that all had entered": change(func(e Event) bool {
			return e.Rank == 2 && (e.Kind == Proposing || e.Kind == Agreed)
		}, func(e *Event) { e.At += 3800 * time.Millisecond }),
		"a killed rank is never fenced": func(h *History) {
			h.Faults[0].Action = Kill
			drop(at(2, Fenced))(h)
		},
	} {
		h := isolation()
		if oddity(h); h.Check() != nil {
			t.Errorf("%s: %v", name, h.Check())
		}
	}
	if found := historytest.Endured(Fault{Action: Pause, Ranks: []int{1}, Brief: true}).Check(); found != nil {
		t.Errorf("a brief fault costs nobody: %v", found)
	}
}

func TestVictims(t *testing.T) {
	type ranks = []int
	all := ranks{0, 1, 2, 3, 4}
	for _, c := range []struct {
		fault       Fault
		alive, want ranks
	}{
		{Fault{Action: Kill, Ranks: ranks{3}}, all, ranks{3}},
		{Fault{Action: Pause, Ranks: ranks{0}}, all, ranks{0}},
		{Fault{Action: Cut, Ranks: ranks{0}, Peers: ranks{1, 2, 3, 4}}, all, ranks{0}},
		{Fault{Action: Cut, Ranks: ranks{3}, Peers: ranks{1}}, all, ranks{3}},
		{Fault{Action: Cut, Ranks: ranks{3}, Peers: ranks{1}}, ranks{0, 3}, nil},
		{Fault{Action: OneWay, Ranks: ranks{1}, Peers: ranks{3}}, all, ranks{3}},
		{Fault{Action: OneWay, Ranks: ranks{1, 2, 3, 4}, Peers: ranks{0}}, all, ranks{0}},
		{Fault{Action: Cut, Ranks: ranks{0, 1}, Peers: ranks{2, 3, 4}}, all, ranks{0, 1}},
		{Fault{Action: Cut, Ranks: ranks{0, 1, 2, 3}, Peers: ranks{4}, Stranded: ranks{0, 1, 2, 3}}, all, ranks{0, 1, 2, 3}},
		{Fault{Action: Cut, Ranks: ranks{0, 2, 3}, Peers: ranks{1, 4}}, ranks{1, 2, 3, 4}, ranks{2, 3}},
		{Fault{Action: Blip, Ranks: ranks{0}, Peers: ranks{1, 2, 3, 4}}, all, nil},
		{Fault{Action: CutRail, Ranks: all, Peers: all}, all, nil},
		{Fault{Action: CutEtcd, Stranded: ranks{1}, Healing: Grace / 2}, all, nil},
		{Fault{Action: CutEtcd, Stranded: ranks{1}, Healing: Grace * 2}, all, ranks{1}},
		{Fault{Action: KillEtcd, Members: ranks{0, 1, 2}, Healing: Grace * 2}, all, nil},
		{Fault{Action: RevokeLeases}, all, nil},
	} {
		if got := c.fault.Victims(c.alive); !slices.Equal(got, c.want) {
			t.Errorf("%q with %v alive costs %v, want %v", c.fault, c.alive, got, c.want)
		}
	}
}

func TestDetectionRunsFromTheOnsetToTheLastSurvivor(t *testing.T) {
	h := isolation()
	last, _ := h.First(1, Verdict)
	if got, ok := h.Detection(h.Faults[0]); !ok || got != last.At-h.Faults[0].Began {
		t.Errorf("a cut took %v, %v", got, ok)
	}

	stillAlive, _ := h.First(2, Proposing)
	h.Faults[0].Action, h.Faults[0].Began, h.Faults[0].Landed = Pause, 0, stillAlive.At+1
	if got, ok := h.Detection(h.Faults[0]); !ok || got != last.At-stillAlive.At {
		t.Errorf("a pause took %v, %v", got, ok)
	}

	drop(at(1, Verdict))(h)
	if got, ok := h.Detection(h.Faults[0]); ok {
		t.Errorf("it took %v, though rank 1 never learnt", got)
	}
}
