package flow

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/transport"
)

// end is a link with a model of its device, which puts a message in the peer's oldest receive at once.
type end struct {
	Flow
	t    *rapid.T
	peer *end

	posted      []bool // whether each is large
	completed   []Header
	undelivered int
	wide        bool // it posts large receives
}

func (e *end) post() {
	e.posted = append(e.posted, e.wide)
	e.Posted(e.wide)
}

func (e *end) transmit(h Header) {
	if len(e.peer.posted) == 0 {
		e.t.Fatal("a message found no receive")
	}
	e.peer.posted, e.peer.completed = e.peer.posted[1:], append(e.peer.completed, h)
}

func (e *end) send() bool {
	if !e.HasCredit() {
		return false
	}
	if posted := e.peer.posted; len(posted) > 0 && e.NextIsLarge() != posted[0] {
		e.t.Fatalf("the next receive of %v is taken for the other size", posted)
	}
	e.transmit(e.Message(false))
	return true
}

func (e *end) reap() bool {
	if len(e.completed) == 0 {
		return false
	}
	h := e.completed[0]
	if err := e.Arrived(h); err != nil {
		e.t.Fatal(err)
	}
	if e.completed = e.completed[1:]; h.IsNote() {
		e.post()
	} else {
		e.undelivered++
	}
	return true
}

func (e *end) deliver() bool {
	if e.undelivered == 0 {
		return false
	}
	e.undelivered--
	e.post()
	e.Delivered()
	return true
}

func (e *end) sendWhatIsDue() bool {
	if e.MessageDue() && e.send() {
		return true
	}
	if !e.NoteDue() {
		return false
	}
	e.transmit(e.Note())
	return true
}

func (e *end) widen() bool {
	e.wide = true
	e.Recall(false)
	return true
}

func (e *end) recall() bool {
	e.wide = false
	e.Recall(true)
	return true
}

func (e *end) work() bool { return e.reap() || e.deliver() || e.sendWhatIsDue() }

func TestEveryMessageFindsItsReceiveAndEveryRecallEnds(t *testing.T) {
	steps := []func(*end) bool{(*end).send, (*end).reap, (*end).deliver, (*end).sendWhatIsDue, (*end).work, (*end).widen, (*end).recall}
	rapid.Check(t, func(t *rapid.T) {
		a, b := &end{t: t, wide: rapid.Bool().Draw(t, "wide")}, &end{t: t}
		a.peer, b.peer = b, a
		for range Receives {
			a.post()
			b.post()
		}
		a.transmit(a.Note())
		b.transmit(b.Note())
		a.reap()
		b.reap()
		// Enough for the counts to wrap.
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 1<<16), 1000, 2000).Draw(t, "steps") {
			for range 1 + n%Window {
				steps[n/16%len(steps)]([]*end{a, b}[n/8%2])
			}
		}
		for rounds := 0; a.work() || b.work(); rounds++ {
			if rounds > 1000 {
				t.Fatal("the ends never fall quiet")
			}
		}
		for _, e := range []*end{a, b} {
			if !e.HasCredit() || len(e.posted) != Receives || !e.wide && slices.Contains(e.posted, true) {
				t.Fatalf("at rest an end has %+v, with the receives %v", e.Flow, e.posted)
			}
		}
	})
}

func TestAPeerMayNotInventCredit(t *testing.T) {
	var f Flow
	f.Message(false)
	if err := f.Arrived(note | 2); !errors.Is(err, transport.ErrCorrupt) {
		t.Errorf("two credits for one message gave %v", err)
	}
	for i := range Window + 1 {
		if err := f.Arrived(0); errors.Is(err, transport.ErrCorrupt) != (i == Window) {
			t.Errorf("message %d gave %v", i, err)
		}
	}
}
