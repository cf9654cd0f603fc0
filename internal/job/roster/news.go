package roster

import (
	"context"
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
)

// What follows is what a detector and its member tell each other.

// Run identifies one run of a job. With a member number it identifies an incarnation.
type Run struct {
	ID [16]byte
	// Secret is what members prove to each other that they know.
	Secret [32]byte
	// Supervised says that a launcher watches the members' processes, and reports their deaths.
	Supervised bool
	// A launcher starts Spares with the ranks, and up to Respawns more after failures.
	Spares, Respawns int
	// Spawner is where the launcher takes requests for processes, if it is on this host.
	Spawner string
	// Deaths is the address of that launcher's deaths.Log, and Launcher its process id.
	Deaths   string
	Launcher int
}

// Target is an incarnation to probe.
type Target struct {
	Run Run
	// From is the prober's member number, or -1 before it has one.
	From   int
	Member int
	Card   []byte
	// Hail, if set, asks the run to listen for a prober on another host that it has not heard of.
	Hail func(context.Context) error
	// Lifeline asks that the connection be kept until it ends, and for a fault.LastWord if that was the end of the
	// member's process. A probe that returns nil is not asked again.
	Lifeline bool
}

// Spare is a process that has offered itself to the job.
type Spare struct {
	Member int
	// Asked is the rank that it was started with.
	Asked int
	// Spawned is as in a Slot.
	Spawned bool
	// Card is nil for one that is known to have died.
	Card []byte
}

// Observer hears what a detector learns. Its methods are called one at a time, with no lock held.
// They may call its Report, but nothing that stops the detector.
type Observer interface {
	// Convicted gives another member's verdict.
	Convicted(fault.Verdict)
	// Arrived, Claimed and Forgot come in one order at every member. One that joined after a Past may lack what that sums up.
	Arrived(Spare)
	Claimed(Claim)
	Forgot(*Past)
	// Ended is the last call. The cause is a fault.Fenced for this member's own verdict, wraps
	// fault.ErrAborted if the job was aborted or its record lost, and is otherwise ErrFinished.
	Ended(cause error)
}

// Borrower is an Observer that has business of its own in etcd.
type Borrower interface {
	// Borrow comes before any news. The roster works until the detector stops.
	Borrow(*Roster)
}

// ErrFinished says that a member has ended the job because all were closing.
var ErrFinished = errors.New("the job has finished")
