// Package stream is the numbered stream of frames between two members, with its flow control. It delivers each
// frame once and in order, while the link beneath it fails and is replaced.
//
// A frame does not carry its number. The sender begins on each link with a resume, which gives the number of the
// next frame, and the receiver counts from there. The sender keeps frames until they are acknowledged, and sends
// them again on the next link; the receiver drops those that it has had.
package stream

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/muster-ft/muster/pml/internal/fsm"
)

// State is the state of the sending direction.
type State uint8

// The states.
const (
	Unlinked    State = iota // there has been no link
	Resuming                 // the link has yet to take the resume
	Open                     // frames go through the outbox
	Express                  // the link is lossless and the outbox empty, so frames may skip it
	Lost                     // the link has failed, and there is no other yet
	FailingOver              // Resuming after Lost, which the resume tells the peer
	Closed                   // the peer is gone, and frames are dropped
)

type event uint8

const (
	attach event = iota
	resumed
	emptied
	queued
	lose
	shut
)

var transitions = fsm.New([]fsm.Rule[State, event]{
	{From: []State{Unlinked, Open, Express}, On: attach, To: Resuming},
	{From: []State{Lost}, On: attach, To: FailingOver},
	{From: []State{Resuming, FailingOver}, On: resumed, To: Open},
	{From: []State{Open}, On: emptied, To: Express},
	{From: []State{Express}, On: queued, To: Open},
	{From: []State{Resuming, FailingOver, Open, Express}, On: lose, To: Lost},
	{From: []State{Unlinked, Resuming, Open, Express, Lost, FailingOver}, On: shut, To: Closed},
})

// Stream is one end of both directions.
type Stream struct {
	state    State
	out      outbox
	received uint64 // the number of the next frame to accept
	Credit   Credit
}

// New returns a stream whose frames are numbered from first, with window bytes of credit. Both ends use the same.
func New(first uint64, window int, spares *Spares) Stream {
	return Stream{
		out: outbox{spares: spares, acked: first, sent: first, posted: first}, received: first,
		Credit: Credit{window: window, available: window},
	}
}

func (s *Stream) step(e event) { s.state = transitions[s.state][e] }

// State returns the state of the sending direction.
func (s *Stream) State() State { return s.state }

// Acked returns the number of the first frame that could still be lost.
func (s *Stream) Acked() uint64 { return s.out.acked }

// Sent returns the number of the first frame that the present link has not had.
func (s *Stream) Sent() uint64 { return s.out.sent }

// Posted returns the number that the next frame will get.
func (s *Stream) Posted() uint64 { return s.out.posted }

// Outstanding reports that the outbox holds frames, sent or not.
func (s *Stream) Outstanding() bool { return s.out.acked != s.out.posted }

// UnsentBytes returns about how much waits for the link.
func (s *Stream) UnsentBytes() int { return s.out.unsentBytes }

// Push copies a frame into the outbox.
func (s *Stream) Push(head, payload []byte) {
	if s.state != Closed {
		s.step(queued)
		s.out.push(head, payload)
	}
}

// Bypass counts a frame that the caller has given straight to the link, in the state Express.
func (s *Stream) Bypass() { s.out.bypass() }

// Attach moves the stream to another link, on which all that is unacknowledged will be sent again.
func (s *Stream) Attach() {
	s.step(attach)
	s.out.rewind()
}

// Lose notes that the link has failed.
func (s *Stream) Lose() { s.step(lose) }

// Trim frees the memory of an outbox that is not Outstanding.
func (s *Stream) Trim() { s.out.blocks, s.out.small = nil, nil }

// Close drops the outbox, and all later frames.
func (s *Stream) Close() {
	s.step(shut)
	end := s.out.posted
	s.out = outbox{acked: end, sent: end, posted: end}
}

// NeedsResume reports that the link must be told Sent before it takes any frame.
func (s *Stream) NeedsResume() bool { return s.state == Resuming || s.state == FailingOver }

// Resumed notes that the link has taken the resume.
func (s *Stream) Resumed() { s.step(resumed) }

// Drain offers the unsent frames to the link until it refuses one.
func (s *Stream) Drain(send func(head, payload []byte) bool) {
	if s.state == Open {
		s.out.drain(send)
	}
}

// Acknowledge drops the frames before number upTo, as far as the present link has had them.
func (s *Stream) Acknowledge(upTo uint64) { s.out.acknowledge(upTo) }

// AcknowledgeSent is for a lossless link, which needs no acknowledgement. If that empties the outbox, and
// mayBypass is set, the state becomes Express.
func (s *Stream) AcknowledgeSent(mayBypass bool) {
	s.out.acknowledge(s.out.sent)
	if mayBypass && !s.Outstanding() {
		s.step(emptied)
	}
}

// Check returns the first invariant that does not hold.
func (s *Stream) Check() error {
	switch o := &s.out; {
	case (s.state == Express || s.state == Closed) && s.Outstanding():
		return errors.New("the outbox is not empty, though frames do not go through it")
	case s.NeedsResume() && o.sent != o.acked:
		return fmt.Errorf("%d frames were sent before the resume", o.sent-o.acked)
	}
	return cmp.Or(s.out.check(), s.Credit.check())
}
