// Package rndv is the rendezvous protocol, by which a message waits for its receive before its data moves. It
// holds the state of the two ends and says what each does next. The caller sends the frames, moves the data and
// passes the time in. Package pml describes the frames.
package rndv

import (
	"errors"
	"fmt"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/pml/internal/fsm"
	"github.com/muster-ft/muster/pml/internal/span"
)

// phase is what a sender knows of its receiver.
type phase uint8

const (
	offered   phase = iota // nothing: the RTS may still be unexpected
	matched                // it has matched, and asked for nothing under the present id
	requested              // it has asked for data or for consent, or data was pushed to it
	putting                // and this end is writing to its buffer
)

// intent is what a sender wants.
type intent uint8

const (
	delivering intent = iota
	canceling         // it has asked for the offer back, and the receiver decides
	aborted           // the send has failed, and only waits until its buffer is safe
)

type sendEvent uint8

const (
	learnMatched sendEvent = iota
	request
	beginPut
	endPut
	rewind
	reoffer
)

type intentEvent uint8

const (
	cancel intentEvent = iota
	keep
	abort
)

var phases = fsm.New([]fsm.Rule[phase, sendEvent]{
	{From: []phase{offered}, On: learnMatched, To: matched},
	{From: []phase{offered, matched}, On: request, To: requested},
	{From: []phase{requested}, On: beginPut, To: putting},
	{From: []phase{putting}, On: endPut, To: requested},
	{From: []phase{offered, requested}, On: rewind, To: matched},
	{From: []phase{requested}, On: reoffer, To: offered},
})

var intents = fsm.New([]fsm.Rule[intent, intentEvent]{
	{From: []intent{delivering}, On: cancel, To: canceling},
	{From: []intent{canceling}, On: keep, To: delivering},
	{From: []intent{delivering, canceling}, On: abort, To: aborted},
})

// Action is what the caller does next with a send.
type Action uint8

// The actions.
const (
	Wait            Action = iota // nothing
	Succeed                       // end it: the message is delivered
	Fail                          // end it with Err
	FailCanceled                  // end it as canceled
	FailRefused                   // the receiver has closed, and will never match it
	Withdraw                      // void its ticket, send KindWithdraw, and end it with Err
	WithdrawAndWait               // send KindWithdraw, and end it on the answer or after a while
	Retract                       // void its ticket and send KindRetract
	Keep                          // copy its data, so that the transfer can go on without the buffer
)

var errNotWithdrawn = errors.New("an offer that was not withdrawn was answered as if it were")

// Sender is the sending end of one transfer. The zero Sender with its fields set has just sent its RTS.
type Sender struct {
	ID    uint64
	Size  int
	Guard wire.Guard
	// Carries is what went with the RTS. CarriesRegion lasts only while the receiver may read the buffer.
	Carries wire.Carries

	phase   phase
	intent  intent
	err     error
	unsent  int  // bytes that a CTS has asked for and no link has had
	more    bool // the last CTS was not the last that the receiver needs
	putFrom int
}

func (s *Sender) step(e sendEvent)     { s.phase = phases[s.phase][e] }
func (s *Sender) intend(e intentEvent) { s.intent = intents[s.intent][e] }

// Err returns why the send was aborted, or nil.
func (s *Sender) Err() error { return s.err }

// Unexpose notes that the receiver no longer reads the buffer.
func (s *Sender) Unexpose() {
	if s.Carries == wire.CarriesRegion {
		s.Carries = wire.CarriesNothing
	}
}

// EndPromise reports whether the RTS promised a region that is still owed. The caller then sends a KindRegion.
func (s *Sender) EndPromise(exposed bool) (send bool) {
	if s.Carries != wire.CarriesPromise {
		return false
	}
	s.Carries = wire.CarriesNothing
	if exposed {
		s.Carries = wire.CarriesRegion
	}
	return true
}

func (s *Sender) onRequest(part span.Span) (serve bool, err error) {
	switch {
	case s.intent == aborted:
		return false, nil
	case part.End > s.Size:
		return false, wire.ErrMalformed
	}
	s.step(request)
	return true, nil
}

// OnCTS reports whether to send a range in chunks.
func (s *Sender) OnCTS(part span.Span) (serve bool, err error) {
	serve, err = s.onRequest(part)
	if serve {
		s.unsent += part.Len()
	}
	return serve, err
}

// ExpectMore says whether the CTS that has just come leaves the receiver short of the whole message.
func (s *Sender) ExpectMore(more bool) { s.more = more }

// Delivering reports that the send has been neither canceled nor aborted.
func (s *Sender) Delivering() bool { return s.intent == delivering }

// ChunkSent notes that a link has taken n bytes for the first time.
func (s *Sender) ChunkSent(n int) { s.unsent -= n }

// OnPut reports whether to write a range to the receiver. One put runs at a time.
func (s *Sender) OnPut(part span.Span) (serve bool, err error) {
	if s.phase == putting {
		return false, wire.ErrMalformed
	}
	serve, err = s.onRequest(part)
	if serve {
		s.step(beginPut)
		s.putFrom = part.Start
	}
	return serve, err
}

// EndPut reports whether a put was running, and where it began. The caller then owes a KindPutDone.
func (s *Sender) EndPut() (from int, running bool) {
	if s.phase != putting {
		return 0, false
	}
	s.step(endPut)
	return s.putFrom, true
}

// OnAsk reports whether to consent to a delivery. After that only a ticket could take the message back.
func (s *Sender) OnAsk() (consent bool) {
	consent, _ = s.onRequest(span.Span{})
	return consent
}

// Rewind forgets what the receiver has asked for. The caller has ended any put, and sets a new ID.
func (s *Sender) Rewind() {
	s.step(rewind)
	s.unsent, s.more = 0, false
}

// Reoffer is Rewind for a pushed message that has not matched. It reports whether to send a KindCancel again.
func (s *Sender) Reoffer() (cancel bool) {
	s.step(reoffer)
	s.unsent = 0
	return s.intent == canceling
}

// OnFIN takes the receiver's outcome.
func (s *Sender) OnFIN(outcome wire.Outcome) (Action, error) {
	switch {
	case outcome == wire.Matched:
		s.step(learnMatched)
		s.Unexpose()
		return Wait, nil
	case s.intent == aborted:
		return Fail, nil
	case outcome == wire.Delivered:
		return Succeed, nil
	case outcome == wire.Canceled, s.intent == canceling:
		return FailCanceled, nil
	case outcome == wire.Refused:
		return FailRefused, nil
	}
	return Wait, errNotWithdrawn
}

// Cancel reports whether to send a KindCancel.
func (s *Sender) Cancel() (send bool) {
	send = s.intent == delivering
	s.intend(cancel)
	return send
}

// Retractable reports that the receiver cannot complete the message without this end. With a ticket the referee
// decides, so it is always worth a try.
func (s *Sender) Retractable() bool {
	return s.Guard == wire.ByTicket || s.phase != requested || s.unsent > 0 || s.more
}

// ForceCancel picks the outcome of a canceled send whose receiver does not answer. A receive or a probe that has
// matched should get its message, if the caller can afford a copy.
func (s *Sender) ForceCancel(canCopy bool) Action {
	switch {
	case s.intent == aborted:
		return Wait
	case !s.Retractable(), canCopy && s.phase != offered && s.Carries != wire.CarriesRegion:
		return Keep
	}
	return Retract
}

// MayKeep reports that Keep still holds. It does not after Reoffer, since the receiver may then cancel the message.
func (s *Sender) MayKeep() bool { return s.phase != offered }

// Kept notes that the transfer goes on from a copy, and is no longer being canceled.
func (s *Sender) Kept() { s.intend(keep) }

// Abort fails the send with err, unless it has failed already. A receiver that is reading the buffer must not take
// what it reads for the message. If it reads through a device's registration it gets time to stop, since ending
// a registration during a read breaks the link.
func (s *Sender) Abort(err error, peerGone, registered bool) Action {
	first := s.intent != aborted
	if first {
		s.err = err
		s.intend(abort)
	}
	switch {
	case s.Carries != wire.CarriesRegion || peerGone:
		return Fail
	case !registered:
		return Withdraw
	case first:
		return WithdrawAndWait
	}
	return Wait
}

// Check returns the first invariant that does not hold.
func (s *Sender) Check() error {
	if (s.intent == aborted) != (s.err != nil) || s.unsent < 0 || s.unsent > 0 && s.phase < requested {
		return fmt.Errorf("send %d is in phase %d with intent %d, %d bytes unsent and error %w", s.ID, s.phase, s.intent, s.unsent, s.err)
	}
	return nil
}
