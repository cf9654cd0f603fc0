package comm

import (
	"context"
	"slices"

	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/osc"
	"github.com/muster-ft/muster/internal/mpi/service"
	"github.com/muster-ft/muster/pml"
	"github.com/muster-ft/muster/revoke"
)

// Comm is a communicator.
type Comm struct {
	*pml.Context
	table       *Table
	group       *sharedGroup
	boundary    int
	collectives *coll.Group
	broadcast   revoke.Broadcast
	// absent are live ranks that do not have the communicator: making it failed there, or it has retired.
	absent []int
	told   map[int]int // by rank, how many of the failures headerFor has given it
	presenceCheck
	shadowing
	channels
	mail mailbox

	// machines holds the program's agreements and the private ones, by the kind of their messages. Each is made on first use.
	machines   [service.Retire + 1]*agree.Machine
	agreements map[uint64]*Agreement
	decided    []*Agreement // and not yet applied

	idle     bool // freed, with no request left
	retiring bool
	retired  bool
	// revokedSomewhere comes with the retirement, which can overtake a revoke.
	revokedSomewhere bool
	impatient        bool // see SetPatient
	claimed          bool // its first private agreement confirms the claim that made it

	family  *Family
	onFault func(cause error)

	handlers map[int]Handler
	window   *osc.Window // if this is its private communicator
}

// open makes a communicator, and delivers what came for it early.
func (t *Table) open(id uint64, members []int) *Comm {
	c := t.newComm(id, newGroup(members), nil)
	t.deliverHeld(c)
	return c
}

// derive is open for a communicator that is made from this one.
func (c *Comm) derive(id uint64, members []int) *Comm {
	child := c.table.newComm(id, c.groupOf(members), c.family)
	child.SetPatient(!c.impatient)
	c.table.deliverHeld(child)
	return child
}

func (t *Table) newComm(id uint64, g *sharedGroup, family *Family) *Comm {
	c := &Comm{Context: t.control.(groupOpener).OpenGroup(id, g.Group), table: t, group: g, family: family}
	c.collectives = coll.NewGroup(c.Context, c, &t.runs)
	t.comms[id] = c
	if family.isRevoked() {
		c.revokeHere()
	}
	if len(c.Failures()) > 0 {
		c.checkPresence()
	}
	return c
}

// Engine returns the engine whose lock guards the communicator. It needs no lock.
func (c *Comm) Engine() *pml.Engine { return c.table.engine }

// Table returns the table that has the communicator. It needs no lock.
func (c *Comm) Table() *Table { return c.table }

// Host returns the member that has the communicator. It needs no lock.
func (c *Comm) Host() Host { return c.table.host }

// SetPatient says whether an error would end the job, so that under MPI's policy a collective should go on for a while
// after a failure. A communicator begins as the one that it was made from, or else patient.
func (c *Comm) SetPatient(patient bool) {
	if c.impatient = !patient; c.impatient && c.Size() > 1 {
		c.table.Intolerant = false
	}
	c.table.control.SetPatient(c.ID(), patient)
}

// RunCollective carries out a collective, which ends with ctx.
func (c *Comm) RunCollective(ctx context.Context, call *coll.Call) error {
	return c.collectives.Run(ctx, call)
}

// Collective begins a collective.
func (c *Comm) Collective(call *coll.Call) pml.Request { return c.collectives.Start(call) }

// Revoke ends the communicator's operations at every rank.
func (c *Comm) Revoke() {
	if !c.Revoked() {
		c.revokeHere()
		c.spreadRevoke()
	}
}

func (c *Comm) revokeHere() {
	if !c.Revoked() {
		c.Context.Revoke()
		if c.window != nil {
			c.window.Revoked()
		}
		c.checkChildren()
		c.revokeShadows()
		c.reportFault()
	}
}

// spreadRevoke tells the neighbours in the broadcast's graph. After a failure in a small communicator it
// floods the links that exist instead, and makes the missing ones after the recovery.
func (c *Comm) spreadRevoke() {
	const small = 64
	e, tell := c.table.control, c.table.control.SendControl
	flood := len(c.Failures()) > 0 && c.Size() <= small
	if flood {
		tell = e.SendControlLazy
	}
	gone := func(rank int) bool { return c.Failed(rank) || slices.Contains(c.absent, rank) }
	for _, rank := range c.broadcast.Spread(c.Rank(), c.Size(), gone) {
		tell(c.Member(rank), service.Revoke, c.header())
	}
	for rank := 0; flood && rank < c.Size(); rank++ {
		if rank != c.Rank() && e.Linked(c.Member(rank)) && c.broadcast.Heard(rank) {
			tell(c.Member(rank), service.Revoke, c.header())
		}
	}
}

// AwaitFailure waits until more than n failures are known. It reports false if none can follow.
func (c *Comm) AwaitFailure(ctx context.Context, n int) bool {
	err := c.table.engine.Doze(ctx, func() bool {
		return len(c.Failures()) > n || c.Usable() != nil || c.family.isRevoked()
	}, c.Changed())
	return err == nil && len(c.Failures()) > n
}

func (c *Comm) failed(rank int) {
	c.exclude(rank, (*agree.Machine).Failed)
	if c.window != nil {
		c.window.Failed(rank)
	}
	c.reportFault()
	c.checkPresence()
	c.checkChildren()
	c.review()
}

func (c *Comm) noteAbsent(rank int) {
	if rank == c.Rank() || slices.Contains(c.absent, rank) {
		return
	}
	c.absent = append(c.absent, rank)
	c.exclude(rank, (*agree.Machine).Absent)
	// Nobody retires before all are retiring, so otherwise the rank never had the communicator.
	if !c.retiring {
		c.Revoke()
	}
}

func (c *Comm) exclude(rank int, tell func(*agree.Machine, int)) {
	for _, m := range c.machines {
		if m != nil {
			tell(m, rank)
		}
	}
	if c.Revoked() {
		c.spreadRevoke()
	}
}

// review follows every input to an agreement machine. A machine must not be called from its own callbacks, so
// whatever could lead back into one is put off until here.
func (c *Comm) review() {
	for len(c.decided) > 0 {
		a := c.decided[0]
		c.decided = slices.Delete(c.decided, 0, 1)
		a.applyDecision()
	}
	c.convictDeparted()
	c.retireIfDone()
}

// neverRevoked is the flag of a retirement.
const neverRevoked = 1

// decidedPrivately takes the decision of an agreement that no program sees.
func (c *Comm) decidedPrivately(instance uint64, v *agree.Value) {
	if c.claimed && instance == c.table.firstSequence {
		c.table.host.Confirmed(c, len(v.Absent) == 0)
	} else {
		c.retired, c.revokedSomewhere = true, v.Flags&neverRevoked == 0
	}
}

// retireIfDone forgets a communicator once no rank can need this one's answers or relays. That is
// known from one last agreement, which each rank enters when it has freed and finished everything.
func (c *Comm) retireIfDone() {
	if c.idle && !c.retiring && len(c.agreements) == 0 {
		c.retiring = true
		var own agree.Value
		if !c.Revoked() {
			own.Flags = neverRevoked
		}
		c.machine(service.Retire).Start(own)
	}
	if c.retired {
		c.leaveParent()
		c.leaveShadowing()
		delete(c.table.comms, c.ID())
		c.table.control.Discard(c.ID())
		c.table.leaveIfDisconnected()
	}
}
