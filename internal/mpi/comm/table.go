// Package comm builds communicators on the PML. It makes, revokes and retires them, runs their agreements, and
// keeps the traffic that comes before a communicator exists. It knows members only by number: package node
// joins the job, and tells a [Table] of verdicts and control messages.
//
// The engine's lock guards everything here. Unless a function says otherwise, its caller holds it.
package comm

import (
	"cmp"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/osc"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml"
)

// Host is the member that has a Table.
type Host interface {
	// Place says where a member runs.
	Place(member int) mesh.Place
	// Knows reports whether a member's arrival in the job is known here. Arrivals fires when that may have changed.
	Knows(member int) bool
	Arrivals() *pml.Signal
	// MayBeOffered reports whether this is a spare, and a claim that it has yet to see could be for a context.
	MayBeOffered(id uint64) bool
	// Confirmed gives the outcome of a claimed communicator's confirmation: whether every live rank has it.
	Confirmed(c *Comm, everywhere bool)
}

// Table holds the communicators of one member.
type Table struct {
	engine        *pml.Engine
	control       wiring.Control // of engine
	host          Host
	log           *zap.Logger
	member, size  int // this member's number, and how many began the job
	fanout        int
	firstSequence uint64
	nonces        uint64 // that have been given out

	comms      map[uint64]*Comm // by context
	runs       coll.Pool
	accounts   map[int]*osc.Account // by member
	scratch    [256]byte            // of a notice
	admissions osc.Admissions
	taker      windowTaker
	mail       mailbox    // that belongs to no communicator
	news       pml.Signal // fires for a letter, a change at a port, a verdict, a goodbye and the engine's end
	creations
	closing
	finalizing
	ports
}

// The contexts that are not derived from another.
const (
	worldID uint64 = iota + 1
	firstClosingID
)

// NewTable returns an empty Table for a member of a job that began with size ranks.
func NewTable(e *pml.Engine, host Host, member, size int, hooks *Hooks, log *zap.Logger) *Table {
	return &Table{
		engine: e, control: e.Control(), host: host, log: log, member: member, size: size,
		fanout: cmp.Or(hooks.Fanout, agree.Fanout), firstSequence: hooks.FirstSequence, comms: map[uint64]*Comm{},
	}
}

// OpenWorld makes the communicator of the members that began the job.
func (t *Table) OpenWorld(members []int) *Comm { return t.open(worldID, members) }

// Failed follows a verdict.
func (t *Table) Failed(member int) {
	delete(t.departed, member)
	t.engine.Fire(&t.news)
	for _, c := range t.comms {
		if rank, ok := c.RankOf(member); ok {
			c.failed(rank)
		}
	}
}

// Idle follows the end of a freed context's last request.
func (t *Table) Idle(id uint64) {
	if c := t.comms[id]; c != nil {
		c.idle = true
		t.engine.Fire(c.Changed())
		c.retireIfDone()
	}
}

// Mismatched follows a collective message that no collective here will receive.
func (t *Table) Mismatched(id uint64) {
	if c := t.comms[id]; c != nil {
		c.collectives.Mismatched()
	}
}

// Unknown follows a message for a context that is not open.
func (t *Table) Unknown(id uint64, from int) { t.hold(id, from, nil) }

// Ended follows the engine's end.
func (t *Table) Ended(cause error) {
	t.engine.Fire(&t.news)
	for _, c := range t.comms {
		c.endAgreements(cause)
		if c.window != nil {
			c.window.Ended()
		}
	}
}

// Uses reports whether a window or an unfinished collective has a buffer in memory.
func (t *Table) Uses(memory []byte) bool {
	for _, c := range t.comms {
		if c.collectives.Uses(memory) || c.window != nil && c.window.Uses(memory) {
			return true
		}
	}
	return false
}
