package railset

import "github.com/muster-ft/muster/pml/internal/fsm"

// RailState is the state of one rail.
type RailState uint8

// The states of a rail. From Broken on, nothing is accepted from it.
const (
	Up            RailState = iota
	Stalled                 // it is silent, and kept only because no other works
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

	silence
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

// NoteReceived notes that the path works. A rail that fails after that is dialed again at once.
func (r *Rail) NoteReceived() { r.everReceived = true }

// EverReceived reports that NoteReceived has been called.
func (r *Rail) EverReceived() bool { return r.everReceived }
