package comm

import (
	"math"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/internal/mpi/service"
)

// Purpose says what an agreement is for. The values are bits, and are on the wire.
type Purpose uint64

// The purposes.
const (
	Agree Purpose = 1 << iota
	Shrink
	closeJob
	Replace
	Grow
	// ReplaceOrShrink is a Replace that shrinks where spares are lacking. It waits for them only if some may come.
	ReplaceOrShrink
	// Fork makes copies of the communicator, with its failed ranks.
	Fork
	// AgreeOnNote gives the decision as it is, with no error for a failure.
	AgreeOnNote
	// Spawn makes an intercommunicator to new processes.
	Spawn
	closeBrood

	creating = Shrink | Replace | Grow | ReplaceOrShrink | Fork | Spawn
)

// Agreement is an agreement that this rank has entered.
type Agreement struct {
	// Flags and Made are the results, once Wait has returned.
	Flags uint64
	Made  []*Comm

	outcome
	purpose    Purpose
	instance   uint64
	making     []uint64 // the contexts that it may open
	copies     int      // for Fork
	recruiter  Recruiter
	recruiting bool // the ranks have agreed, and the recruiter is at work
	value      agree.Value
	abandoned  bool
}

// machineHost is the agree.Host of one of a communicator's machines.
type machineHost struct {
	c    *Comm
	kind uint8 // of its messages
}

func (h machineHost) Send(rank int, m agree.Message) {
	h.c.table.control.SendControl(h.c.Member(rank), h.kind, m.Append(h.c.headerFor(rank)))
}

func (h machineHost) Decided(instance uint64, v agree.Value) {
	c := h.c
	if h.kind == service.Retire {
		c.decidedPrivately(instance, &v)
	} else if a := c.agreements[instance]; a != nil {
		a.value = v
		c.decided = append(c.decided, a)
	}
}

func (c *Comm) machine(kind uint8) *agree.Machine {
	if c.machines[kind] == nil {
		m := agree.New(machineHost{c, kind}, c.Rank(), c.Size(), c.table.fanout, c.table.firstSequence)
		for _, f := range c.Failures() {
			m.Failed(f.Rank)
		}
		for _, rank := range c.absent {
			m.Absent(rank)
		}
		c.machines[kind] = m
	}
	return c.machines[kind]
}

// Begin enters the communicator's next agreement.
func (c *Comm) Begin(purpose Purpose, flags uint64) *Agreement {
	if purpose&(Agree|Shrink) != 0 {
		c.table.Intolerant = false
	}
	own := agree.Value{Flags: flags}
	if purpose == Agree && c.inSecondGroup() {
		own = agree.Value{Flags: math.MaxUint64, Cleared: ^flags}
	}
	return c.newAgreement(purpose).start(own)
}

func (c *Comm) newAgreement(purpose Purpose) *Agreement {
	a := &Agreement{outcome: outcome{c: c}, purpose: purpose}
	if a.err = c.Usable(); a.err != nil && purpose&(closeJob|closeBrood) == 0 {
		a.done = true
		return a
	}
	if c.family.isRevoked() {
		a.done, a.err = true, fault.ErrRevoked // the other ranks may have left the epoch
		return a
	}
	if c.agreements == nil {
		c.agreements = map[uint64]*Agreement{}
	}
	a.instance = c.machine(service.Agree).Next()
	c.agreements[a.instance] = a
	if purpose&creating != 0 {
		a.mayMake(deriveID(c.ID(), byShrink, 0, a.instance))
	}
	return a
}

func (a *Agreement) start(own agree.Value) *Agreement {
	if c := a.c; !a.done {
		own.Purposes = uint64(a.purpose)
		for _, f := range c.Failures()[:c.Acknowledge(0)] {
			own.Acked = append(own.Acked, f.Rank)
		}
		c.machine(service.Agree).Start(own)
		c.review()
	}
	return a
}

// applyDecision acts on the decision.
func (a *Agreement) applyDecision() {
	c, v := a.c, &a.value
	if a.done {
		return
	}
	var err error
	switch a.Flags = v.Flags; {
	case Purpose(v.Purposes) != a.purpose:
		a.Flags, err = 0, fault.Invalid("the ranks did not all call the same one of Agree, Shrink, Replace, Grow and Run")
	case a.recruiter != nil:
		a.recruiting = true
		a.recruiter.Decided()
		return
	case a.purpose == closeJob:
		defer c.table.engine.End(fault.ErrClosed)
	case a.purpose == closeBrood && len(v.Absent) == 0:
		defer c.table.engine.End(fault.ErrParted)
	case a.purpose == Shrink:
		a.shrink()
	case a.purpose == Fork:
		for i := range a.copies {
			a.create(deriveID(c.ID(), byShrink, i, a.instance), c.Members())
		}
	case a.purpose == Agree:
		if c.Rank() < c.boundary {
			a.Flags = ^v.Cleared
		}
		if ranks := v.Unacknowledged(); len(ranks) > 0 {
			err = fault.ProcFailed(c.failuresOf(ranks)...)
		}
	}
	a.finish(err)
}

// Decision returns all that was agreed, once Wait has returned nil.
func (a *Agreement) Decision() *agree.Value { return &a.value }

// Comm returns the communicator that the agreement has made, or nil.
func (a *Agreement) Comm() *Comm {
	if len(a.Made) == 0 {
		return nil
	}
	return a.Made[0]
}

// failuresOf keeps the order of ranks, so that the error is the same everywhere.
func (c *Comm) failuresOf(ranks []int) []fault.Failure {
	failures := slices.DeleteFunc(slices.Clone(c.Failures()), func(f fault.Failure) bool { return !slices.Contains(ranks, f.Rank) })
	slices.SortFunc(failures, func(a, b fault.Failure) int { return a.Rank - b.Rank })
	return failures
}

func (a *Agreement) survivors() []int {
	members := make([]int, 0, a.c.Size())
	for rank, member := range a.c.Members() {
		if !a.value.Excludes(rank) {
			members = append(members, member)
		}
	}
	return members
}

// shrink makes nothing of an intercommunicator that has lost a whole group.
func (a *Agreement) shrink() {
	members, boundary := a.survivors(), 0
	for rank := range a.c.boundary {
		if !a.value.Excludes(rank) {
			boundary++
		}
	}
	if a.c.boundary > 0 && !dividesInTwo(boundary, members) {
		return
	}
	if a.create(deriveID(a.c.ID(), byShrink, 0, a.instance), members); !a.abandoned {
		a.Comm().divide(boundary)
	}
}

func (a *Agreement) create(id uint64, members []int) {
	if a.abandoned {
		a.c.table.declineComm(id, members)
	} else {
		a.Made = append(a.Made, a.c.derive(id, members))
	}
}

func (a *Agreement) finish(err error) {
	a.end(err)
	delete(a.c.agreements, a.instance)
	if a.recruiter != nil {
		a.recruiter.Finished()
	}
	a.endCreations()
}

func (c *Comm) endAgreements(cause error) {
	for _, a := range c.agreements {
		a.finish(cause)
	}
}

// Abandon says that nobody will wait again. A communicator that the agreement goes on to make is revoked.
func (a *Agreement) Abandon() {
	a.abandoned = true
	a.endCreations()
}
