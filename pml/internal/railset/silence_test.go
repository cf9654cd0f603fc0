package railset

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/pml/internal/span"
)

const sweepTicks = 20 // a tick stands for a millisecond

// packet is a frame, a request for an echo, or an acknowledgement.
type packet struct {
	at     int
	number uint64
	echo   bool
}

// cable is both directions of a rail, and the peer's end of it.
type cable struct {
	delay           int // each way
	cutOut, cutBack bool
	out, back       []packet
	owesAck         bool
}

// conversation is a set whose stream goes to a model of the peer.
type conversation struct {
	set
	cables                        map[*link]*cable
	now, peerPhase                int
	paused                        bool
	acked, sent, posted, received uint64
	shuns, drops                  int
}

func newConversation(peerPhase int, delays ...int) *conversation {
	c := &conversation{cables: map[*link]*cable{}, peerPhase: peerPhase}
	for i, delay := range delays {
		c.cables[c.offer(newLink(1, string(rune('a'+i)), false, true))] = &cable{delay: delay}
	}
	return c
}

// run posts a frame every so many ticks, or none for zero.
func (c *conversation) run(ticks, every int) {
	for range ticks {
		if c.now++; every > 0 && c.now%every == 0 {
			c.posted++
		}
		for _, l := range slices.Clone(c.All) {
			c.read(l)
			if c.now%sweepTicks == 0 && c.Sweep(l, c.acked, c.posted) == Dead {
				c.drops++
				c.lose(l, false)
			}
		}
		for _, l := range c.All {
			c.write(l)
		}
		for _, l := range c.All {
			c.answer(c.cables[l])
		}
	}
}

func (c *conversation) write(l *link) {
	w := c.cables[l]
	send := func(p packet) {
		if p.at = c.now + w.delay; !w.cutOut {
			w.out = append(w.out, p)
		}
	}
	if l.EchoDue() {
		l.EchoSent()
		send(packet{echo: true})
	}
	for ; l == c.Primary && c.sent < c.posted; c.sent++ {
		send(packet{number: c.sent})
	}
}

func (c *conversation) answer(w *cable) {
	if c.paused {
		return
	}
	ack := func(w *cable, echo bool) {
		if (w.owesAck || echo) && !w.cutBack {
			w.back = append(w.back, packet{c.now + w.delay, c.received, echo})
		}
		w.owesAck = false
	}
	for ; len(w.out) > 0 && w.out[0].at <= c.now; w.out = w.out[1:] {
		if p := w.out[0]; !p.echo {
			c.received, w.owesAck = max(c.received, p.number+1), true
			continue
		}
		for _, l := range c.All {
			ack(c.cables[l], c.cables[l] == w)
		}
	}
	if c.now%sweepTicks == c.peerPhase {
		ack(w, false)
	}
}

func (c *conversation) read(l *link) {
	for w := c.cables[l]; len(w.back) > 0 && w.back[0].at <= c.now; w.back = w.back[1:] {
		p := w.back[0]
		if l.NoteHeard(); min(p.number, c.sent) > c.acked {
			c.acked = min(p.number, c.sent)
			c.StreamAcked(l, c.acked, p.echo)
		}
		if l.NoteAck(); !p.echo {
			continue
		}
		for _, late := range c.Echoed(l, c.acked != c.sent) {
			if c.shuns++; late == c.Primary {
				c.Primary, c.sent = l, c.acked
			}
		}
	}
}

func TestTheStreamLeavesACutRailWithinThreeSweeps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delay, every := rapid.IntRange(1, 4).Draw(t, "delay"), rapid.IntRange(1, 90).Draw(t, "every")
		c := newConversation(rapid.IntRange(0, sweepTicks-1).Draw(t, "phase"), delay, delay, delay)
		c.run(rapid.IntRange(0, 300).Draw(t, "before"), every)
		cut := c.All[:rapid.IntRange(1, 2).Draw(t, "rails")]
		for _, l := range cut {
			c.cables[l].cutOut, c.cables[l].cutBack = true, rapid.Bool().Draw(t, "both ways")
		}
		want := c.posted + 1
		c.posted++
		// An acknowledgement of earlier frames may still come, for a sweep.
		if c.run(3*sweepTicks+7*delay, every); c.received < want {
			t.Fatalf("%d frames of %d have arrived", c.received, want)
		}
		c.run(2*StallSweeps*sweepTicks, every)
		if c.drops != 1 || c.Reach() != fault.Linked || c.Check() != nil {
			t.Fatalf("%d rails were dropped; reach %d, %v", c.drops, c.Reach(), c.Check())
		}
	})
}

func TestPausesAndLongRoundTripsMoveNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delay := rapid.IntRange(1, 150).Draw(t, "delay")
		c := newConversation(rapid.IntRange(0, sweepTicks-1).Draw(t, "phase"), delay+rapid.IntRange(0, delay/2).Draw(t, "more"), delay)
		for range 10 {
			c.paused = rapid.Bool().Draw(t, "paused")
			c.run(rapid.IntRange(1, 1000).Draw(t, "ticks"), rapid.IntRange(0, 90).Draw(t, "every"))
		}
		c.paused = false
		c.run(2000, 0)
		if c.shuns+c.drops > 0 || c.acked != c.posted {
			t.Fatalf("%d shuns and %d drops; %d of %d frames are acknowledged", c.shuns, c.drops, c.acked, c.posted)
		}
		for _, l := range c.All {
			if health := c.Sweep(l, c.acked, c.posted); health != Quiet {
				t.Fatalf("an idle rail is swept for ever, with health %d", health)
			}
		}
	})
}

func TestASlowRailIsLeftAFewTimesAndKept(t *testing.T) {
	c := newConversation(7, 50, 1)
	slow := c.Primary
	for range 20 {
		c.Primary, c.sent = slow, c.acked // as when it is measured to have the greater bandwidth
		c.posted++
		c.run(400, 0)
	}
	if c.shuns == 0 || c.shuns > maxPardons || c.drops > 0 || slow.shunned {
		t.Fatalf("%d shuns and %d drops", c.shuns, c.drops)
	}
	c.cables[slow].delay = 1
	if c.run(2*maxPardons*forgetSweeps*sweepTicks, 5); slow.pardons > 0 {
		t.Errorf("a rail that has long been prompt has %d pardons", slow.pardons)
	}
}

func TestRailsAreKeptWhileAllAreSilent(t *testing.T) {
	c := newConversation(7, 1, 1)
	route := c.AddRoute(1, "b")
	expect := func(rails int, reach fault.Reach, dial bool) {
		t.Helper()
		if len(c.All) != rails || c.Reach() != reach || c.Needs(route) != dial || c.Check() != nil {
			t.Fatalf("%d rails, reach %d, dial %v, %v", len(c.All), c.Reach(), c.Needs(route), c.Check())
		}
	}
	c.paused = true
	c.run((StallSweeps-1)*sweepTicks, 10)
	expect(2, fault.Linked, false)
	c.run(4*sweepTicks, 10)
	expect(2, fault.Silent, true)
	c.paused, c.cables[c.Primary].out, c.cables[c.Primary].cutOut = false, nil, true
	c.run(2*StallSweeps*sweepTicks, 10)
	expect(1, fault.Linked, false)
	c.lose(c.Primary, true)
	expect(0, fault.Severed, true)
	c.Finish()
	expect(0, fault.Linked, false)
}

func TestTheChunksOfAShunnedRailGoToTheOthersOnce(t *testing.T) {
	c := newConversation(7, 1, 1)
	cut := c.All[1]
	c.cables[cut].cutOut = true
	cut.ChunkSent(1, span.Span{End: StripeUnit})
	c.run(3*sweepTicks, 0)
	if l, chunk := c.sendChunk(0); l != c.Primary || chunk.Len() != StripeUnit || c.Soonest(StripeUnit, 0) == cut {
		t.Fatalf("%d bytes were sent again on %+v", chunk.Len(), l)
	}
	if c.lose(cut, false); c.Pending.Front().Len() > 0 {
		t.Error("the chunk is sent a third time")
	}
}

// The peer's stream may be on another rail, so this end's can be cut before anything has come back on it.
func TestAStallIsAFailureIfThePeerWasHeardOnAnyRail(t *testing.T) {
	for _, heard := range []bool{false, true} {
		c := newConversation(7, 1, 1)
		if heard {
			c.All[1].NoteReceived()
		}
		c.paused = true
		c.run(2*StallSweeps*sweepTicks, 10)
		if unanswered := c.All[0]; !unanswered.IsStalled() || c.CountsAsFailure(unanswered) != heard {
			t.Errorf("the peer was heard: %v; the rail is stalled: %v, and a failure: %v", heard, unanswered.IsStalled(), c.CountsAsFailure(unanswered))
		}
	}
}
