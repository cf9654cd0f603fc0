package comm

import (
	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/internal/mpi/service"
)

// Recruiter finds the spares for a Recruitment.
type Recruiter interface {
	// Decided follows the agreement on who is left. The Recruitment goes on until Shrink, Admit or Fail.
	Decided()
	// Finished follows its end, whatever the reason.
	Finished()
}

// Recruitment is the agreement of a Replace, a ReplaceOrShrink, a Grow or a Spawn, as its Recruiter sees it.
type Recruitment struct{ *Agreement }

// NewRecruitment prepares the communicator's next agreement. Unless that is Over already, Start must follow.
func (c *Comm) NewRecruitment(purpose Purpose, by Recruiter) Recruitment {
	r := Recruitment{c.newAgreement(purpose)}
	if !r.done {
		r.recruiter = by
		r.mayMake(r.ClaimID())
	}
	return r
}

// Start enters the agreement.
func (r Recruitment) Start(flags uint64) { r.start(agree.Value{Flags: flags}) }

// StartWithNote is Start for a Spawn.
func (r Recruitment) StartWithNote(note string) { r.start(agree.Value{Note: note}) }

// ClaimID returns the context that Admit would make, which also names the claim in etcd.
func (r Recruitment) ClaimID() uint64 { return deriveID(r.c.ID(), byClaim, 0, r.instance) }

// Agreed reports whether the Recruiter's Decided has been called.
func (r Recruitment) Agreed() bool { return r.recruiting }

// Abandoned reports that nobody waits for the result.
func (r Recruitment) Abandoned() bool { return r.abandoned }

// Over reports whether it has ended.
func (r Recruitment) Over() bool { return r.done }

// Survivors lists the members that the decision leaves, in rank order.
func (r Recruitment) Survivors() []int { return r.survivors() }

// Shrink ends it with a communicator of the survivors alone.
func (r Recruitment) Shrink() {
	r.create(deriveID(r.c.ID(), byShrink, 0, r.instance), r.survivors())
	r.finish(nil)
}

// Admit ends it with the communicator of a claim, which has a boundary unless that is zero.
func (r Recruitment) Admit(members []int, boundary int) {
	r.create(r.ClaimID(), members)
	if !r.abandoned {
		r.Comm().divide(boundary).Confirm()
	}
	r.finish(nil)
}

// Fail ends it with an error.
func (r Recruitment) Fail(err error) { r.finish(err) }

// Review must follow an end that came later than Decided, since the old communicator may now be able to retire.
func (r Recruitment) Review() { r.c.review() }

// OpenClaimed makes, at a spare, the communicator of a claim that names it. Confirm must follow.
func (t *Table) OpenClaimed(id uint64, members []int, boundary int) *Comm {
	return t.open(id, members).divide(boundary)
}

// OpenChildren makes, at a spare that a Spawn has admitted, the communicator of the second group. It needs no message,
// because such spares keep all traffic until they have it.
func (c *Comm) OpenChildren() *Comm {
	return c.table.open(deriveID(c.ID(), bySpawn, 0, 0), c.Members()[c.boundary:])
}

// Confirm enters the confirmation: a hidden agreement that finds whether any live rank lacks a claimed communicator.
// The Host gets the outcome.
func (c *Comm) Confirm() {
	c.claimed = true
	c.machine(service.Retire).Start(agree.Value{})
}

// ReturnID names the claim by which a spare goes back to the pool from this communicator.
func (c *Comm) ReturnID() uint64 { return deriveID(c.ID(), byReturn, c.table.member, 0) }
