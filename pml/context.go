package pml

import (
	"errors"
	"iter"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/group"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/match"
)

// Two more spaces are the engine's own. Their messages carry no data and match no receive: see audit.
const (
	auditQuery = p2p.Active + 1 + iota
	auditReply
	spaces
)

// Context is a group of members with a matching space of their own: the core of a communicator.
type Context struct {
	e       *Engine
	id      uint64
	rank    int
	members []int // the group's; nil while traffic is kept for a context that is not open
	group   *group.Group

	posted     [spaces]match.Receives[request]
	unexpected [spaces]match.Messages[Message]
	active     *request // a list of the unfinished requests
	matches    matchOrder
	stamps     uint64
	overdue    fifo.Queue[overdue]
	changed    Signal
	arrived    Signal                // fires for an active message
	probes     match.Receives[probe] // those that block

	revoked, freed bool
	failures       []fault.Failure
	acked          int
	// boundary divides an intercommunicator's groups. A wildcard receive is pending until so many failures as
	// disturbing are acknowledged: all up to the last of a possible sender.
	boundary, disturbing int
	impatient, reprieved bool         // see reprieve.go
	purged               map[int]bool // the failed ranks whose messages have been dropped
	// goneCount is how many of the ranks after this one, in a ring, are known to have departed or failed.
	goneCount   int
	closedPolls map[int]closedPoll // by source
	sourceWatch *sourceWatch
	collectives
	lastActive int  // the sender of the last active message to pass a waiting one
	handling   bool // a handler has a message
	replies    replies
}

var errFreed = fault.Invalid("the communicator has been freed")

// Open makes a context of the given members, this one among them, and delivers the traffic kept for it.
func (e *Engine) Open(id uint64, members []int) *Context {
	return control{e}.OpenGroup(id, group.New(members))
}

// OpenGroup is Open for a group that other contexts may have too.
func (e control) OpenGroup(id uint64, g *group.Group) *Context {
	c := e.contexts[id]
	if c == nil {
		c = &Context{e: e.Engine, id: id}
		e.contexts[id] = c
	}
	c.group, c.members = g, g.Members()
	c.rank, _ = c.RankOf(e.cfg.Member)
	c.dropMessages(func(m *Message) bool { return !c.isRank(m.envelope.Source, m.from) })
	e.recallAmong(c.members)
	for _, p := range e.failed {
		c.noteFailure(p)
	}
	return c
}

// Discard forgets a context, open or not, and the messages kept for it.
func (e control) Discard(id uint64) {
	if c := e.contexts[id]; c != nil {
		c.dropMessages(func(*Message) bool { return true })
		c.stopAudit()
		delete(e.contexts, id)
		e.recent = nil
	}
}

// contextFor finds the context of an arriving message.
func (e *Engine) contextFor(id uint64, from *peer) *Context {
	if c := e.recent; c != nil && c.id == id {
		return c
	}
	c := e.contexts[id]
	if c == nil {
		c = &Context{e: e, id: id}
		e.contexts[id] = c
	}
	if c.members == nil {
		e.later(func() { e.cfg.Owner.Unknown(id, from.id) })
	} else if !e.generalOnly { // deliverExpress serves only the recent context
		e.recent = c
	}
	return c
}

// stamp returns a logical time, which orders the context's arrivals, postings and matches.
func (c *Context) stamp() uint64 {
	c.stamps++
	return c.stamps
}

func (c *Context) isRank(rank uint32, p *peer) bool {
	return int(rank) < len(c.members) && c.members[rank] == p.id
}

// ID returns what Open was given. Like Rank, Size, Member and Members it never changes, and needs no lock.
func (c *Context) ID() uint64 { return c.id }

// Rank returns this member's rank.
func (c *Context) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Context) Size() int { return len(c.members) }

// Member returns the member that has a rank.
func (c *Context) Member(rank int) int { return c.members[rank] }

// Members returns the members by rank. The caller must not change them.
func (c *Context) Members() []int { return c.members }

// RankOf returns a member's rank, if it has one.
func (c *Context) RankOf(member int) (int, bool) { return c.group.RankOf(member) }

// Changed fires after a failure, a departure, a revoke and the engine's end.
func (c *Context) Changed() *Signal { return &c.changed }

// Usable returns nil unless the context is freed or the engine is closing or has ended. Unlike Gate it ignores
// revocation and failures, which do not stop an agreement.
func (c *Context) Usable() error {
	switch {
	case c.e.departed && errors.Is(c.e.err, fault.Fenced{Cause: fault.Left}):
		// Close has returned early, and that is no failure here.
		return fault.ErrClosed
	case c.e.err != nil:
		return c.e.err
	case c.e.closing:
		return fault.ErrClosed
	case c.freed:
		return errFreed
	}
	return nil
}

// Gate checks whether an operation may begin in a space, and returns the error that it would get, or nil.
func (c *Context) Gate(space p2p.Space) error {
	if err := c.Usable(); err != nil {
		return err
	}
	return c.spaceErr(space)
}

// spaceErr returns the error that ends every operation in a space, or nil.
func (c *Context) spaceErr(space p2p.Space) error {
	switch {
	case c.revoked:
		return fault.ErrRevoked
	case space == p2p.Collective && len(c.failures) > 0 && !c.reprieved:
		return fault.ProcFailed(c.failures...)
	}
	return nil
}

// checkOp is Gate for one send or receive. It lets a collective that began before Free run to its end.
func (c *Context) checkOp(space p2p.Space) error {
	if err := c.Usable(); err != nil && (space != p2p.Collective || c.e.closing) {
		return err
	}
	return c.spaceErr(space)
}

// Revoke ends the operations on the context, here only, and refuses new ones.
func (c *Context) Revoke() {
	c.revoked = true
	c.traceRevoked()
	for r := range c.requests() {
		r.abort(fault.ErrRevoked)
	}
	c.interruptCollectives(fault.ErrRevoked)
	c.dropMessages(func(*Message) bool { return true })
	c.e.Fire(&c.changed)
}

// Revoked reports whether Revoke has been called.
func (c *Context) Revoked() bool { return c.revoked }

// Free refuses new operations. Owner.Idle follows when the active ones have finished.
func (c *Context) Free() error {
	if c.freed {
		return errFreed
	}
	for r := range c.posted[p2p.User].All() {
		// It is a probe so far, and not a request that would outlive the context.
		if r.bufferless != nil {
			r.abort(errFreed)
		}
	}
	c.freed, c.matches.reserving = true, c.matches.all.Len() > 0
	c.dropMessages(func(m *Message) bool { return !c.keeps(m) })
	c.e.Fire(&c.changed)
	c.checkIdle()
	return nil
}

// Busy reports whether a request is active.
func (c *Context) Busy() bool { return c.active != nil }

func (c *Context) checkIdle() {
	if c.freed && c.active == nil {
		c.e.later(func() { c.e.cfg.Owner.Idle(c.id) })
	} else if c.active == nil {
		c.e.later(func() { c.e.Fire(&c.changed) }) // for those who wait until a revoke has ended the last request
	}
}

// keeps reports whether an unmatched message should stay in the queue. An offer to a freed context stays so that
// its sender can still cancel it, or be refused at Close.
func (c *Context) keeps(m *Message) bool {
	switch space := p2p.Space(m.envelope.Space); {
	case c.revoked, space == p2p.Collective && len(c.failures) > 0 && !c.reprieved:
		return false
	case c.freed && space != p2p.Collective && !c.matches.reserving, c.e.closing:
		return m.offered
	}
	return true
}

func (c *Context) dropMessages(drop func(*Message) bool) {
	for space := range spaces {
		for m := range c.unexpected[space].All() {
			if drop(m) {
				m.release()
			}
		}
	}
}

// requests yields the active requests. The loop may finish the one it is given.
func (c *Context) requests() iter.Seq[*request] {
	return func(yield func(*request) bool) {
		for r := c.active; r != nil; {
			next := r.next
			if !yield(r) {
				return
			}
			r = next
		}
	}
}

// Failures returns the failed ranks in the order learnt. The list only grows; the caller must not change it.
func (c *Context) Failures() []fault.Failure { return c.failures }

// Failed reports whether a rank is known to have failed.
func (c *Context) Failed(rank int) bool { return c.e.hasFailed(c.members[rank]) }

// Acknowledge acknowledges the first n failures, and returns how many are acknowledged in all.
func (c *Context) Acknowledge(n int) int {
	n = min(n, len(c.failures))
	if n > c.acked {
		c.acked = n
		// A wildcard that is no longer pending may turn out to have no sender left.
		c.e.later(c.e.failUnmatchable)
	}
	return c.acked
}

// Divide says that wildcard receives are for the ranks on the other side of a boundary. It comes before any receive.
func (e control) Divide(id uint64, boundary int) {
	c := e.contexts[id]
	c.boundary, c.disturbing = boundary, 0
	for i, f := range c.failures {
		if c.maySend(f.Rank) {
			c.disturbing = i + 1
		}
	}
}

func (c *Context) maySend(rank int) bool {
	return c.boundary == 0 || (rank < c.boundary) != (c.rank < c.boundary)
}

// unacknowledged returns the error, in the given class, of a wildcard receive while the failure of a possible sender
// is not acknowledged. Otherwise it returns nil.
func (c *Context) unacknowledged(class error) error {
	if c.acked >= c.disturbing {
		return nil
	}
	return &fault.Failed{Class: class, Failures: c.failures[c.acked:]}
}

// failureOf returns the error of an operation with a rank that has failed.
func (c *Context) failureOf(rank int) error {
	p := c.e.peer(c.members[rank])
	return fault.ProcFailed(fault.Failure{Rank: rank, Cause: p.cause, At: p.failedAt})
}
