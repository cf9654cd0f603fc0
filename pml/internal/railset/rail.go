package railset

import "github.com/muster-ft/muster/pml/internal/fsm"

// StallSweeps is how many sweeps a rail may stay silent while it owes an acknowledgement. Counting sweeps, not
// time, keeps a rank that was itself paused from blaming its rails.
const StallSweeps = 20

// RailState is the state of one rail.
type RailState uint8

// The states of a rail. From Broken on, nothing is accepted from it.
const (
	Up            RailState = iota
	Stalled                 // it is silent, and kept only because it is the last
	Broken                  // its link has failed, and it is about to be removed
	StalledBroken           // both
	Removed
)

type railEvent uint8

const (
	stall railEvent = iota
	revive
	fail
	remove
)

var railTransitions = fsm.New([]fsm.Rule[RailState, railEvent]{
	{From: []RailState{Up}, On: stall, To: Stalled},
	{From: []RailState{Broken}, On: stall, To: StalledBroken},
	{From: []RailState{Stalled}, On: revive, To: Up},
	{From: []RailState{Up}, On: fail, To: Broken},
	{From: []RailState{Stalled}, On: fail, To: StalledBroken},
	{From: []RailState{Up, Stalled, Broken, StalledBroken}, On: remove, To: Removed},
})

// Path names the two ends of a rail. A lower Tier is a better transport.
type Path struct {
	Transport     string
	Tier          int
	Local, Remote string
}

// Rail is the state of one link to a peer. The owner of the link embeds it.
type Rail struct {
	Path
	Lane Lane

	state    RailState
	lossless bool
	dialed   bool // by this end

	everReceived bool
	heard        bool // since the last sweep
	silentSweeps int

	pipeline
}

// NewRail returns a rail that is Up. bandwidth, in bytes a second, is assumed until it has been measured.
func NewRail(path Path, lossless, dialed bool, bandwidth float64) Rail {
	return Rail{Path: path, lossless: lossless, dialed: dialed, pipeline: pipeline{bandwidth: bandwidth}}
}

func (r *Rail) rail() *Rail { return r }

func (r *Rail) step(e railEvent) { r.state = railTransitions[r.state][e] }

// IsBroken reports that nothing more is accepted from the rail.
func (r *Rail) IsBroken() bool { return r.state >= Broken }

// IsStalled reports a rail that was kept although it is silent.
func (r *Rail) IsStalled() bool { return r.state == Stalled || r.state == StalledBroken }

// IsRemoved reports that the rail has left its set.
func (r *Rail) IsRemoved() bool { return r.state == Removed }

// Break notes that the link has failed.
func (r *Rail) Break() { r.step(fail) }

// NoteHeard notes that the peer has sent something, so the rail is not silent in this sweep.
func (r *Rail) NoteHeard() { r.heard = true }

// NoteReceived notes that the path works. A rail that fails after that is dialed again at once.
func (r *Rail) NoteReceived() { r.everReceived = true }

// Heard reports whether the peer has sent something since the last sweep.
func (r *Rail) Heard() bool { return r.heard }

// Health is what a sweep finds.
type Health uint8

// The findings.
const (
	Healthy  Health = iota // it has been heard, or owes nothing
	Silent                 // it owes an acknowledgement, and there is nothing new to do about that
	Stalling               // it has been silent for too long: call Set.Stall
)

// Sweep is the periodic look at a rail. waiting says that it owes an acknowledgement.
func (r *Rail) Sweep(waiting bool) Health {
	heard := r.heard
	r.heard = false
	if heard || !waiting {
		r.silentSweeps = 0
		r.step(revive)
		return Healthy
	}
	r.silentSweeps++
	if r.silentSweeps >= StallSweeps && !r.IsStalled() {
		return Stalling
	}
	return Silent
}
