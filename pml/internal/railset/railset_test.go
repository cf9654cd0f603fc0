package railset

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/pml/internal/span"
)

type link struct{ Rail }

type set struct{ Set[*link] }

func newLink(tier int, name string, lossless, dialed bool) *link {
	return &link{NewRail(Path{Tier: tier, Local: name, Remote: name}, lossless, dialed, 1e9)}
}

func (s *set) offer(l *link) *link {
	if !s.Redundant(l) {
		for _, old := range s.Add(l) {
			s.Remove(old, false)
		}
		s.Primary = s.Elect()
	}
	return l
}

func (s *set) lose(l *link, severed bool) {
	s.Remove(l, severed)
	s.Primary = s.Elect()
}

func TestEndsThatDialEachOtherKeepTheLowerOnesLink(t *testing.T) {
	for _, lower := range []bool{true, false} {
		for _, dialedFirst := range []bool{true, false} {
			s := set{Set[*link]{Higher: !lower}}
			s.offer(newLink(1, "a", false, dialedFirst))
			s.offer(newLink(1, "a", false, !dialedFirst))
			// The lower end keeps both until the higher, which dialed the other, drops it.
			if !slices.ContainsFunc(s.All, func(l *link) bool { return l.dialed == lower }) || !lower && len(s.All) != 1 {
				t.Errorf("lower %v, dialed first %v: %d links are left", lower, dialedFirst, len(s.All))
			}
		}
	}
}

func TestTheFirstLosslessLinkIsTheOnlyRail(t *testing.T) {
	var s set
	socket := s.offer(newLink(1, "a", false, true))
	first := s.offer(newLink(0, "shm", true, true))
	s.offer(newLink(0, "shm", true, false))
	if len(s.All) != 1 || s.Primary != first || !socket.IsRemoved() || s.Striped() || !s.Redundant(newLink(1, "a", false, true)) {
		t.Errorf("there are %d rails, and the primary is %+v", len(s.All), s.Primary)
	}
}

func TestATierIsDialedOnlyWhileTheBetterOnesFail(t *testing.T) {
	var s set
	better, worse := s.AddRoute(0, "a"), s.AddRoute(1, "b")
	rail := newLink(0, "a", false, true)
	for i, step := range []struct {
		do             func()
		dialing, worse bool
	}{
		{better.BeginDial, true, false}, {better.EndDial, false, false}, {better.Fail, false, true},
		{better.BeginDial, true, true}, {better.EndDial, false, true},
		{func() { s.offer(rail).NoteReceived() }, false, false},
		{func() { s.lose(rail, true); better.RailLost(&rail.Rail) }, false, false},
		{func() { better.RailLost(&newLink(0, "a", false, true).Rail) }, false, true},
	} {
		step.do()
		if better.IsDialing() != step.dialing || s.Needs(worse) != step.worse {
			t.Fatalf("step %d: dialing %v, the worse tier is needed %v", i, better.IsDialing(), s.Needs(worse))
		}
	}
}

// sendChunk sends the next chunk of the pending ranges, if a rail will have it.
func (s *set) sendChunk(now time.Duration) (*link, span.Span) {
	if s.Pending.Len() == 0 {
		return nil, span.Span{}
	}
	next := s.Pending.Front()
	l := s.Soonest(next.Len(), now)
	if l == nil {
		return nil, span.Span{}
	}
	if l.NeedsSample() {
		l.StartSample(now)
	}
	chunk := span.Span{Start: next.Start, End: min(next.End, next.Start+StripeUnit)}
	l.ChunkSent(next.ID, chunk)
	next.Start = chunk.End
	if next.Len() == 0 {
		s.Pending.Pop()
	}
	return l, chunk
}

func TestChunksAndTheStreamFollowTheBandwidth(t *testing.T) {
	var s set
	slow, fast := s.offer(newLink(1, "a", false, true)), s.offer(newLink(1, "b", false, true))
	s.Pending.Push(Range{Span: span.Span{End: 1 << 30}})
	for now := time.Duration(0); now < 500*time.Millisecond; now += time.Millisecond {
		for i, perMillisecond := range []int{100_000, 1_000_000} {
			l := s.All[i]
			if rose, _ := l.AckChunks(min(l.sent, l.acked+perMillisecond)); rose && s.Measure(l, now) {
				s.Primary = l
			}
		}
		for l, _ := s.sendChunk(now); l != nil; l, _ = s.sendChunk(now) {
		}
	}
	if s.Primary != fast || fast.acked < 450e6 || slow.acked < 45e6 || slow.sent-slow.acked > 2<<20 {
		t.Errorf("the slow rail has carried %d of %d bytes, and the fast one %d", slow.acked, slow.sent, fast.acked)
	}
	if _, err := slow.AckChunks(slow.sent + 1); err == nil {
		t.Error("more was acknowledged than was sent")
	}
}

func TestEveryChunkArrivesWhileRailsComeAndGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const size = 10*StripeUnit + 1
		s := set{Set[*link]{Higher: rapid.Bool().Draw(t, "higher")}}
		s.Pending.Push(Range{Span: span.Span{End: size}})
		var arrived span.Set
		missing, inFlight := size, map[*link][]span.Span{}
		send := func() {
			if l, chunk := s.sendChunk(0); l != nil {
				inFlight[l] = append(inFlight[l], chunk)
			}
		}
		deliver := func(l *link) {
			for _, chunk := range inFlight[l] {
				missing -= arrived.Add(chunk)
			}
			delete(inFlight, l)
			l.NoteReady()
			if rose, _ := l.AckChunks(l.sent); rose && s.Measure(l, 0) {
				s.Primary = l
			}
		}
		for range 60 {
			action, n := rapid.IntRange(0, 7).Draw(t, "action"), rapid.IntRange(0, 11).Draw(t, "n")
			if action == 0 || len(s.All) == 0 {
				s.offer(newLink(n%2, string(rune('a'+n%3)), false, n < 6))
				continue
			}
			switch l := s.All[n%len(s.All)]; action {
			case 1:
				s.lose(l, n < 6)
			case 2:
				for range StallSweeps {
					if s.Sweep(l, 0, 0) == Dead {
						s.lose(l, false)
						break
					}
				}
			case 3:
				l.ChunkRefused()
			case 4:
				deliver(l)
			default:
				send()
			}
			if err := s.Check(); err != nil {
				t.Fatal(err)
			}
		}
		s.offer(newLink(1, "a", false, true))
		for range 100 {
			send()
			for _, l := range s.All {
				deliver(l)
			}
		}
		if missing != 0 {
			t.Fatalf("%d bytes never arrived", missing)
		}
	})
}

func TestALinkThatLosesToACrossingDialIsNoFailure(t *testing.T) {
	for _, higher := range []bool{false, true} {
		s := set{Set[*link]{Higher: higher}}
		route := s.AddRoute(1, "a")
		route.BeginDial()
		accepted := s.offer(newLink(1, "a", false, false))
		accepted.NoteReceived()
		// Only the lower member's dial displaces the other's.
		if got := s.CountsAsFailure(accepted); got != higher {
			t.Errorf("higher %v: during its own dial, the loss counts: %v", higher, got)
		}
		if route.EndDial(); !s.CountsAsFailure(accepted) {
			t.Errorf("higher %v: the loss of the only link does not count", higher)
		}
	}
}
