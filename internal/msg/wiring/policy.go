package wiring

import "time"

// Policy has the rules in which MPI differs from package ft. The zero Policy is ft's.
type Policy struct {
	// Finalizing makes Close MPI's Finalize. The member keeps its receives and finishes its sends, and is convicted
	// only by a rank that is blocked on it for good.
	Finalizing bool
	// Threads says that another thread may cancel a request that is being waited for, or send to its own rank.
	Threads bool
	// Backlog is how many bytes of small messages may be sent to one member beyond its credit.
	Backlog int
	// Reprieve is how long the collectives of a patient context go on after a failure.
	Reprieve time.Duration
	// Vigil is how long after a death the job is aborted, if errors are still fatal at every rank.
	Vigil time.Duration
}

// Rules applies a Policy.
type Rules interface {
	// SetPolicy comes before any context is open.
	SetPolicy(p Policy)
	// SetPatient says whether a context's collectives get the Reprieve. A context is patient when it opens.
	SetPatient(id uint64, patient bool)
	// WhenSettled calls act once no message of a closing member is on the move: at once, unless it is Finalizing.
	WhenSettled(act func())
}
