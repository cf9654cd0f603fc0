package rndv

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/span"
)

// talk is one transfer, guarded by consent. Frames wait in order on their way to either end.
type talk struct {
	t                    *rapid.T
	s                    Sender
	o                    Offer
	r                    Receiver
	toSender, toReceiver []func()
	senderWork, getWork  []func() // copies that have been asked for
	sent, received       string   // how each end finished
}

func (k *talk) must(err error) {
	if err != nil {
		k.t.Fatal(err)
	}
}

// tell queues a frame for the sender, which ignores it once it has finished.
func (k *talk) tell(frame func()) {
	k.toSender = append(k.toSender, func() {
		if k.sent == "" {
			frame()
		}
	})
}

func (k *talk) answer(frame func()) {
	k.toReceiver = append(k.toReceiver, func() {
		if k.received == "" {
			frame()
		}
	})
}

func (k *talk) fin(outcome wire.Outcome) {
	k.tell(func() {
		action, err := k.s.OnFIN(outcome)
		k.must(err)
		k.sent = map[Action]string{Succeed: "delivered", FailCanceled: "canceled"}[action]
	})
}

func (k *talk) arrive(by cost.Protocol, part span.Span) {
	k.r.Arrived(by, part)
	if !k.r.Complete() {
		return
	}
	deliver, ask := k.o.MayDeliver(k.r.Unaided())
	if deliver {
		k.received = "delivered"
		k.fin(wire.Delivered)
	} else if ask {
		k.tell(func() {
			if k.s.OnAsk() {
				k.answer(func() { k.o.OnConsent(); k.arrive(by, span.Span{}) })
			}
		})
	}
}

func (k *talk) askForChunks(part span.Span) {
	k.r.AskForChunks()
	k.tell(func() {
		_, err := k.s.OnCTS(part)
		k.must(err)
		k.senderWork = append(k.senderWork, func() {
			k.s.ChunkSent(part.Len())
			k.answer(func() { k.arrive(cost.Copy, part) })
		})
	})
}

func (k *talk) start() {
	get, put, chunks := k.r.Plan()
	if get.Len()+put.Len()+chunks.Len() != k.r.Size {
		k.t.Fatalf("the plan is %v, %v and %v", get, put, chunks)
	}
	switch {
	case chunks.Len() > 0:
		k.askForChunks(chunks)
	case put.Len() > 0:
		k.r.AskForPut(put)
		k.tell(func() {
			_, err := k.s.OnPut(put)
			k.must(err)
			k.senderWork = append(k.senderWork, func() { k.s.EndPut(); k.answer(func() { k.putDone(put) }) })
		})
	default:
		k.getWork = append(k.getWork, func() { k.arrive(cost.Get, get) })
	}
}

func (k *talk) putDone(put span.Span) {
	left, err := k.r.OnPutDone(put)
	if err != nil || left.Len() != 0 {
		k.t.Fatalf("%v is left: %v", left, err)
	}
	k.arrive(cost.Put, put)
}

func (k *talk) forceCancel(canCopy bool) {
	k.s.Cancel()
	if k.s.ForceCancel(canCopy) == Keep {
		k.s.Kept()
		return
	}
	k.sent = "canceled"
	k.answer(func() { k.o.OnRetract(); k.received = "canceled" })
}

// Whenever the sender gives up, and however late frames are, it fails only if the message is never delivered.
func TestTheEndsAgreeOnWhetherAMessageWasDelivered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{0, 1, 100_000}).Draw(t, "size")
		k := &talk{t: t, s: Sender{Size: size, Guard: wire.ByConsent}, o: Offer{Guard: wire.ByConsent}}
		k.r.Begin(size)
		k.r.Protocol = rapid.SampledFrom([]cost.Protocol{cost.Copy, cost.Get, cost.Put}).Draw(t, "protocol")
		k.answer(k.start)
		cancelAt := rapid.IntRange(0, 6).Draw(t, "cancel at")
		for step := 0; ; step++ {
			if step == cancelAt && k.sent == "" {
				k.forceCancel(rapid.Bool().Draw(t, "can copy"))
			}
			var ready []*[]func()
			for queue, live := range []bool{true, true, k.sent == "", k.received == ""} {
				if q := []*[]func(){&k.toSender, &k.toReceiver, &k.senderWork, &k.getWork}[queue]; live && len(*q) > 0 {
					ready = append(ready, q)
				}
			}
			if len(ready) == 0 {
				break
			}
			q := ready[rapid.IntRange(0, len(ready)-1).Draw(t, "next")]
			next := (*q)[0]
			*q = (*q)[1:]
			next()
			k.must(cmp.Or(k.s.Check(), k.r.Check()))
		}
		if k.sent == "" || k.sent != k.received {
			t.Fatalf("the sender says %q, and the receiver %q", k.sent, k.received)
		}
	})
}

func TestAnAbortedSendWaitsOnlyForARegisteredRead(t *testing.T) {
	cause := errors.New("revoked")
	for _, test := range []struct {
		carries              wire.Carries
		peerGone, registered bool
		first, again         Action
	}{
		{wire.CarriesNothing, false, false, Fail, Fail},
		{wire.CarriesRegion, true, true, Fail, Fail},
		{wire.CarriesRegion, false, false, Withdraw, Withdraw},
		{wire.CarriesRegion, false, true, WithdrawAndWait, Wait},
	} {
		s := Sender{Size: 1, Carries: test.carries}
		first := s.Abort(cause, test.peerGone, test.registered)
		again := s.Abort(errors.New("later"), test.peerGone, test.registered)
		serves, _ := s.OnCTS(span.Span{End: 1})
		last, _ := s.OnFIN(wire.Delivered)
		if first != test.first || again != test.again || !errors.Is(s.Err(), cause) || serves || s.OnAsk() || s.Cancel() || last != Fail {
			t.Errorf("%+v: %d, %d and %d, with %v", test, first, again, last, s.Err())
		}
	}
}

func TestFramesOutOfTurnAreMalformed(t *testing.T) {
	s, part := Sender{Size: 10}, span.Span{Start: 2, End: 10}
	var r Receiver
	var o Offer
	r.Begin(10)
	errs := map[string]error{"a renewal that was not asked for": o.OnRenew(1, wire.Unguarded)}
	_, errs["a range beyond the message"] = s.OnCTS(span.Span{End: 11})
	_, errs["the answer to no withdrawal"] = s.OnFIN(wire.Withdrawn)
	_, errs["the end of no put"] = r.OnPutDone(span.Span{})
	_, _ = s.OnPut(part)
	r.AskForPut(part)
	_, errs["a second put"] = s.OnPut(part)
	_, errs["the end of another put"] = r.OnPutDone(span.Span{End: 10})
	for what, err := range errs {
		if err == nil {
			t.Errorf("%s was accepted", what)
		}
	}
}

func TestALentBufferIsNotCompleteUntilThePutHasEnded(t *testing.T) {
	var r Receiver
	r.Begin(10)
	r.AskForPut(span.Span{End: 10})
	r.Arrived(cost.Copy, span.Span{End: 10})
	first, _ := r.Halt(time.Second)
	again, waited := r.Halt(3 * time.Second)
	if r.Complete() || !first || again || waited != 2*time.Second {
		t.Errorf("complete %v; halts %v and %v, %v apart", r.Complete(), first, again, waited)
	}
	if left, _ := r.OnPutDone(span.Span{End: 4}); left != (span.Span{Start: 4, End: 10}) || !r.Complete() {
		t.Errorf("%v is left, and complete is %v", left, r.Complete())
	}
}

func TestAConsentDoesNotOutliveARewind(t *testing.T) {
	o := Offer{Guard: wire.ByConsent, Exposed: true}
	o.MayDeliver(true)
	o.Rewind()
	o.OnConsent()
	if o.Serves() || o.Exposed || o.OnRenew(7, wire.ByConsent) != nil || !o.Serves() {
		t.Fatalf("the offer is %+v", o)
	}
	if deliver, ask := o.MayDeliver(true); deliver || !ask {
		t.Error("the old consent still counts")
	}
}

func TestOnlyWhatIsPossibleIsChosen(t *testing.T) {
	for preferred, want := range map[cost.Protocol][4]cost.Protocol{ // with neither, get, put and both
		cost.Copy:  {cost.Copy, cost.Copy, cost.Copy, cost.Copy},
		cost.Get:   {cost.Copy, cost.Get, cost.Put, cost.Get},
		cost.Put:   {cost.Copy, cost.Copy, cost.Put, cost.Put},
		cost.Split: {cost.Copy, cost.Get, cost.Put, cost.Split},
	} {
		for can, want := range want {
			if got := Feasible(preferred, can&1 != 0, can&2 != 0); got != want {
				t.Errorf("%v in case %d gives %v, not %v", preferred, can, got, want)
			}
		}
	}
}

func TestNoTwoTransfersHoldOneTicket(t *testing.T) {
	var ids IDs
	for range wire.Tickets {
		ids.Take(true, true)
	}
	if _, guard := ids.Take(true, true); guard != wire.ByConsent {
		t.Errorf("the guard is %d with no ticket left", guard)
	}
	ids.Free(100, wire.ByTicket)
	if id, guard := ids.Take(true, false); id != wire.Tickets+100 || guard != wire.ByTicket {
		t.Errorf("transfer %d has guard %d", id, guard)
	}
}
