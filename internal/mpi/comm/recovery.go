package comm

import (
	"context"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/agree"
)

// This file has what package resilient needs to end an epoch and begin the next.

// Family is some communicators, with all that are derived from them, windows too.
type Family struct {
	table   *Table
	parent  *Family
	revoked bool
}

// NewFamily begins one with communicators that have had nothing derived from them.
func NewFamily(founders ...*Comm) *Family {
	f := &Family{table: founders[0].table, parent: founders[0].family}
	for _, c := range founders {
		c.family = f
	}
	return f
}

func (f *Family) isRevoked() bool { return f != nil && (f.revoked || f.parent.isRevoked()) }

func (f *Family) within(other *Family) bool {
	return f != nil && (f == other || f.parent.within(other))
}

func (f *Family) comms() []*Comm {
	var comms []*Comm
	for _, c := range f.table.comms {
		if c.family.within(f) {
			comms = append(comms, c)
		}
	}
	return comms
}

// Revoke ends every call on the family's communicators, later ones too. That includes agreements, which the other
// ranks may never enter. It tells no other rank: each has to do the same, for a reason that is sure to reach it.
func (f *Family) Revoke() {
	if !f.revoked {
		f.revoked = true
		for _, c := range f.comms() {
			c.revokeHere()
			f.table.engine.Fire(c.Changed())
			for _, a := range c.agreements {
				a.interrupt()
			}
		}
	}
}

// End revokes the family, abandons what its agreements would make, and frees it.
func (f *Family) End() {
	f.Revoke()
	for _, c := range f.comms() {
		c.dropAgreements()
		c.retireIfDone() // if it was freed earlier
		if c.window != nil {
			_ = (&Window{c.window, c}).Free(context.Background()) // says only that it has been revoked
		} else {
			_ = c.Free() // fails only the second time
		}
	}
}

// AwaitFamily returns once no operation is left on the communicator's family, which has been revoked. A transfer that
// was under way may outlast the revoke, and until then its buffer is not the program's.
func (c *Comm) AwaitFamily(ctx context.Context) error {
	e := c.table.engine
	for _, kin := range c.family.comms() {
		if err := e.Await(ctx, func() bool { return !kin.Busy() || e.Err() != nil }, kin.Changed()); err != nil {
			return err
		}
	}
	return nil
}

// Watch has onFault called, with the lock held, on each failure of a rank and on a revoke. It is called
// at once if there has been either.
func (c *Comm) Watch(onFault func(cause error)) {
	if c.onFault = onFault; c.Revoked() || len(c.Failures()) > 0 {
		c.reportFault()
	}
}

func (c *Comm) reportFault() {
	switch {
	case c.onFault == nil:
	case len(c.Failures()) > 0:
		c.onFault(fault.ProcFailed(slices.Clone(c.Failures())...))
	default:
		c.onFault(fault.ErrRevoked)
	}
}

// Drop drops a communicator in the middle of whatever the other ranks are doing on it. They find it
// revoked, and this rank absent from their agreements.
func (c *Comm) Drop() {
	t := c.table
	c.revokeHere()
	c.dropAgreements()
	c.retiring, c.retired = true, true
	c.retireIfDone()
	t.declineComm(c.ID(), c.Members())
}

// dropAgreements gives up those that the other ranks may never enter.
func (c *Comm) dropAgreements() {
	for _, a := range c.agreements {
		a.Abandon()
		a.interrupt()
	}
}

func (a *Agreement) interrupt() {
	// Spares may be on their way into its new communicator, and must hear what becomes of this rank.
	if !a.recruiting {
		a.Abandon()
		a.finish(fault.ErrRevoked)
	}
}

// AgreeOnNote begins an agreement on flags and on the least of the ranks' notes.
func (c *Comm) AgreeOnNote(flags uint64, note string) *Agreement {
	return c.newAgreement(AgreeOnNote).start(agree.Value{Flags: flags, Note: note})
}

// Fork begins an AgreeOnNote that also makes so many communicators of the same ranks.
func (c *Comm) Fork(flags uint64, note string, copies int) *Agreement {
	a := c.newAgreement(Fork)
	a.copies = copies
	for i := 1; i < copies; i++ {
		a.mayMake(deriveID(c.ID(), byShrink, i, a.instance))
	}
	return a.start(agree.Value{Flags: flags, Note: note})
}
