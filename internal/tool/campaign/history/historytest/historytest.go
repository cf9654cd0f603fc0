// Package historytest makes up histories for tests.
package historytest

import (
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// script writes the history of a job of three ranks, a second at a time.
type script struct {
	history.History
	now history.Time
	seq int
}

// add records an event, a millisecond after the last.
func (s *script) add(rank int, e history.Event) {
	s.now += time.Millisecond
	e.Rank, e.At = rank, s.now
	s.Events = append(s.Events, e)
}

// second begins the next second, in which the ranks send to each other once.
func (s *script) second(ranks ...int) {
	s.seq++
	s.now = time.Duration(s.seq) * time.Second
	for _, from := range ranks {
		for _, to := range history.Without(ranks, []int{from}) {
			s.add(from, history.Event{Kind: history.Sending, Peer: to, Seq: s.seq})
			s.add(to, history.Event{Kind: history.Received, Peer: from, Seq: s.seq})
		}
	}
}

// agree is an agreement among members, in which the live ones each clear their own bit.
func (s *script) agree(members []int, live ...int) {
	result := uint64(0xff)
	for _, rank := range live {
		s.add(rank, history.Event{Kind: history.Proposing, Seq: s.seq, Flags: 0xff &^ (1 << rank), Ranks: members})
		result &^= 1 << rank
	}
	for _, rank := range live {
		s.add(rank, history.Event{Kind: history.Agreed, Seq: s.seq, Flags: result, Failed: len(live) < len(members)})
	}
}

func (s *script) close(failed []int, ranks ...int) *history.History {
	for _, rank := range ranks {
		s.add(rank, history.Event{Kind: history.Closing, Ranks: failed})
		s.add(rank, history.Event{Kind: history.Closed})
	}
	return &s.History
}

func begin(f history.Fault) *script {
	f.Began, f.Landed, f.Healing, f.Healed = 1500*time.Millisecond, 1600*time.Millisecond, 4500*time.Millisecond, 4600*time.Millisecond
	f.Proof = "it is made up"
	s := &script{History: history.History{Size: 3, Faults: []history.Fault{f}}}
	s.second(0, 1, 2)
	s.agree([]int{0, 1, 2}, 0, 1, 2)
	return s
}

// Endured is a correct run in which a fault lasts from 1.5 s to 4.6 s and nobody is lost. Message and
// round n are in second n, up to 5.
func Endured(f history.Fault) *history.History {
	s := begin(f)
	for range 4 {
		s.second(0, 1, 2)
		s.agree([]int{0, 1, 2}, 0, 1, 2)
	}
	return s.close(nil, 0, 1, 2)
}

// Isolation is a correct run with the same timing in which rank 2 is cut off. The others convict it
// and shrink in second 3, it goes on sending until second 4, and it is fenced in second 5.
func Isolation() *history.History {
	s, survivors := begin(history.Fault{Action: history.Cut, Ranks: []int{2}, Peers: []int{0, 1}}), []int{0, 1}
	s.second(survivors...)
	s.add(2, history.Event{Kind: history.Sending, Peer: 0, Seq: 2})

	s.second(survivors...)
	for _, rank := range survivors {
		s.add(rank, history.Event{Kind: history.Verdict, Peer: 2, Text: "unreachable"})
	}
	s.agree([]int{0, 1, 2}, survivors...)
	for _, rank := range survivors {
		s.add(rank, history.Event{Kind: history.Shrinking, Seq: s.seq})
		s.add(rank, history.Event{Kind: history.Shrunk, Seq: s.seq, Ranks: survivors})
	}

	s.second(survivors...)
	s.add(2, history.Event{Kind: history.Sending, Peer: 1, Seq: 2})

	s.second(survivors...)
	s.add(2, history.Event{Kind: history.Fenced, Text: "unreachable"})
	s.agree(survivors, survivors...)
	return s.close([]int{2}, survivors...)
}
