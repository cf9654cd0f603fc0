package comm

import (
	"context"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
)

// finalizing is what MPI's policy adds to the end of a job.
type finalizing struct {
	// Intolerant says that the program has shown no sign of dealing with failures: it has kept the fatal handler on every
	// communicator of several ranks, and has called neither Agree nor Shrink. It is never set for package ft.
	Intolerant bool
	// Excused are members that the job has learnt to do without, so that their deaths do not end it.
	Excused  map[int]bool
	lastWord *Agreement // that of the closing communicator
	// brood, at a spawned member, is a private communicator of those that one call spawned. They may leave together,
	// before the job ends, once none shares a communicator with anybody else.
	brood      *Comm
	broodAsked bool
}

// allIntolerant is the flag of the agreement that ends the job.
const allIntolerant = 1

func (t *Table) closeFlags() uint64 {
	if t.Intolerant {
		return allIntolerant
	}
	return 0
}

// UnheededDeath returns, once the job has ended, a failure that no member was prepared for, if there was one. A member
// may miss it, but not all do.
func (t *Table) UnheededDeath() error {
	if t.lastWord == nil || t.lastWord.Flags&allIntolerant == 0 {
		return nil
	}
	for _, f := range t.closeComm.Failures() {
		if f.Cause != fault.Left && !t.Excused[t.closeComm.Member(f.Rank)] {
			return fault.ProcFailed(fault.Failure{Rank: t.closeComm.Member(f.Rank), Cause: f.Cause, At: f.At})
		}
	}
	return nil
}

// OpenBrood lets the members of a spawned World leave before the job ends.
func (c *Comm) OpenBrood() {
	c.table.brood = c.table.open(deriveID(c.ID(), bySpawn, 1, 0), c.Members())
}

// leaveIfDisconnected enters the brood's agreement once this member is closing, and every communicator that it had with
// others has retired. Nobody can then be disturbed by its going.
func (t *Table) leaveIfDisconnected() {
	if t.brood == nil || t.broodAsked || t.closeComm == nil || !t.hasElder() {
		return
	}
	stranger := func(member int) bool {
		_, sibling := t.brood.RankOf(member)
		return !sibling
	}
	for _, c := range t.comms {
		if c != t.closeComm && slices.ContainsFunc(c.Members(), stranger) {
			return
		}
	}
	t.broodAsked = true
	t.brood.Begin(closeBrood, 0)
}

// hasElder reports a live member that came before the brood. The eldest stay, or nobody might be left to end the job.
func (t *Table) hasElder() bool {
	first := slices.Min(t.brood.Members())
	return slices.ContainsFunc(t.closeComm.Members(), func(member int) bool { return member < first && !t.control.Failed(member) })
}

// Disconnect is Free, and then waits for the communicator's requests. After a failure they may never match, so
// a revoke ends them.
func (c *Comm) Disconnect(ctx context.Context) error {
	if err := c.Free(); err != nil {
		return err
	}
	e := c.table.engine
	over := func() bool { return c.idle || e.Err() != nil }
	if err := e.Await(ctx, func() bool { return over() || len(c.Failures()) > 0 }, c.Changed()); err != nil || !c.Busy() {
		return err
	}
	c.Revoke()
	return e.Await(ctx, over, c.Changed())
}
