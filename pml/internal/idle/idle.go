// Package idle is the policy of an engine that has nothing to do: who polls the rails, when a waiting goroutine
// yields or parks, and when the background goroutine wakes. The caller does the polling and the sleeping, and
// passes the time in. Times count from any fixed moment, and are above zero.
//
// Waking a rank costs its peer a system call, so the rails are armed only while nobody polls. When the application
// stops polling, an alarm has the background goroutine take over a little later.
package idle

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/pml/internal/fsm"
)

// State says who looks after the rails.
type State uint8

// The states. From Spinning on, a goroutine polls for everybody.
const (
	Armed      State = iota // traffic wakes the background goroutine
	Standby                 // the application has polled lately, and only the alarm wakes that goroutine
	Spinning                // a goroutine of the application polls
	CatchingUp              // the background goroutine does, while transfers are under way
	IdleSpin                // it does, briefly, though nothing is known to be coming
)

type event uint8

const (
	arm event = iota
	poll
	spin
	catchUp
	spinIdly
	endSpin
)

var transitions = fsm.New([]fsm.Rule[State, event]{
	{From: []State{Standby}, On: arm, To: Armed},
	{From: []State{Armed}, On: poll, To: Standby},
	{From: []State{Standby}, On: spin, To: Spinning},
	{From: []State{Standby}, On: catchUp, To: CatchingUp},
	{From: []State{Standby}, On: spinIdly, To: IdleSpin},
	{From: []State{Spinning, CatchingUp, IdleSpin}, On: endSpin, To: Standby},
})

// relayTurns is how many goroutines must leave the polling to another, between two turns of the background
// goroutine, to count as relaying.
const relayTurns = 4

// Policy is one engine's. The zero Policy is Armed. Its caller holds the engine's lock, except for LockBusy.
type Policy struct {
	// Watchers counts the parked goroutines and the open Done channels that need prompt progress.
	Watchers int
	// Runnable counts those goroutines that have been woken and have yet to run.
	Runnable int

	state     State
	appPolled bool // since the background goroutine's last turn
	// relaying means that goroutines are taking turns to poll, so that arming the rails between them is a waste.
	relaying bool
	turns    int

	oversubscribed bool // the last yield let another thread run
	sharing        sharing
	suspicion      int
	skipYields     int
	bulkUntil      time.Duration
	halvings       int           // of parkAfter
	lastIdle       time.Duration // as Pause last heard it
	// graceSpentUntil is when the spins beyond parkAfter will have shrunk to their share of the time.
	graceSpentUntil time.Duration

	offeredAt     time.Duration // zero once the application has polled since
	followsOffers bool

	alarm, sweepAt time.Duration // zero for never
	alarmIsSoon    bool          // it is at most TakeoverDelay away
	standbyTurns   int64         // in a row
	backoffSteps   atomic.Int64  // the alarm comes after this many more TakeoverDelays
}

func (p *Policy) step(e event) { p.state = transitions[p.state][e] }

// IsArmed reports that traffic wakes the background goroutine.
func (p *Policy) IsArmed() bool { return p.state == Armed }

// IsSpinning reports that a goroutine is polling for everybody.
func (p *Policy) IsSpinning() bool { return p.state >= Spinning }

// Arm notes that the caller is arming the rails. No goroutine may be spinning.
func (p *Policy) Arm() { p.step(arm) }

// Disarm notes that the caller is disarming the rails. It must then call WakeSoon.
func (p *Policy) Disarm() { p.step(poll) }

// NotePolling notes that the application polls. The caller disarms the rails if they are armed.
func (p *Policy) NotePolling() { p.appPolled = true }

// AppPolled reports that it has since the background goroutine's last turn.
func (p *Policy) AppPolled() bool { return p.appPolled }

// BeginSpin notes that a goroutine of the application starts to spin. The rails have been disarmed.
func (p *Policy) BeginSpin() { p.step(spin) }

// BeginBackgroundSpin is BeginSpin for the background goroutine.
func (p *Policy) BeginBackgroundSpin(transfers bool) {
	if transfers {
		p.step(catchUp)
	} else {
		p.step(spinIdly)
	}
}

// EndSpin ends either.
func (p *Policy) EndSpin() { p.step(endSpin) }

// GivesTurn reports that a spinner should leave its thread to a goroutine that has work, and will poll next.
func (p *Policy) GivesTurn() bool { return p.relaying && p.Runnable > 0 }

// NoteParking notes that a waiting goroutine is about to park.
func (p *Policy) NoteParking() {
	if p.IsSpinning() || p.GivesTurn() {
		p.turns++
	} else {
		p.turns, p.relaying = 0, false
	}
}

// Handoff is how progress goes on when a goroutine leaves the engine.
type Handoff uint8

// The handoffs.
const (
	Nothing  Handoff = iota // it is seen to already
	ArmRails                // somebody waits, and nobody polls
	Soon                    // WakeSoon
	Now                     // WakeNow
)

// Leave says what a goroutine must do before it releases the lock. tasks says that long copies are unfinished.
func (p *Policy) Leave(tasks bool) Handoff {
	switch watched := p.Watchers > 0; {
	case p.IsSpinning():
	case watched && p.state == Standby && p.relaying:
		return Soon
	case watched && p.state == Standby:
		return ArmRails
	case watched && tasks:
		return Now
	case tasks:
		return Soon
	}
	return Nothing
}

// Check returns the first invariant of a running engine that does not hold.
func (p *Policy) Check() error {
	switch {
	case p.Watchers < 0 || p.Runnable < 0:
		return fmt.Errorf("%d watchers and %d runnable goroutines are counted", p.Watchers, p.Runnable)
	case p.alarm == 0 && (p.state != Armed || p.sweepAt != 0 || p.alarmIsSoon):
		return errors.New("nothing will wake the background goroutine")
	}
	return nil
}
