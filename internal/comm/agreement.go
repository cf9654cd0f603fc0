package comm

import (
	"context"
	"slices"

	"github.com/muster-ft/muster/internal/agree"
	"github.com/muster-ft/muster/internal/fault"
	"github.com/muster-ft/muster/pml"
)

// Purpose says what an agreement is for. The values are bits, and are on the wire.
type Purpose uint64

// The purposes.
const (
	Agree Purpose = 1 << iota
	Shrink
	closeJob
)

// Agreement is an agreement that this rank has entered.
type Agreement struct {
	// Flags and Shrunk are the results, once Wait has returned.
	Flags  uint64
	Shrunk *Comm

	c         *Comm
	purpose   Purpose
	instance  uint64
	ticket    uint64 // of a Shrink's creation
	value     agree.Value
	done      bool
	abandoned bool
	err       error
	signal    pml.Signal
}

// host is the agree.Host of one of a communicator's machines.
type host struct {
	c       *Comm
	service uint8
}

func (h host) Send(rank int, m agree.Message) {
	h.c.node.Engine.Tell(h.c.Member(rank), h.service, m.Append(h.c.header()))
}

func (h host) Decided(instance uint64, v agree.Value) {
	c := h.c
	if h.service == serviceRetire {
		c.retired = true
	} else if a := c.agreements[instance]; a != nil {
		a.value = v
		c.decided = append(c.decided, a)
	}
}

func (c *Comm) machine(service uint8) *agree.Machine {
	if c.machines[service] == nil {
		m := agree.New(host{c, service}, c.Rank(), c.Size(), c.node.firstSequence)
		for _, f := range c.Failures() {
			m.Failed(f.Rank)
		}
		for _, rank := range c.absent {
			m.Absent(rank)
		}
		c.machines[service] = m
	}
	return c.machines[service]
}

// Begin enters the communicator's next agreement.
func (c *Comm) Begin(purpose Purpose, flags uint64) *Agreement {
	a := &Agreement{c: c, purpose: purpose}
	if a.err = c.Usable(); a.err != nil && purpose != closeJob {
		a.done = true
		return a
	}
	if purpose == Shrink {
		a.ticket = c.node.beginCreation()
	}
	if c.agreements == nil {
		c.agreements = map[uint64]*Agreement{}
	}
	var acked []int
	for _, f := range c.Failures()[:c.Acknowledge(0)] {
		acked = append(acked, f.Rank)
	}
	m := c.machine(serviceAgree)
	a.instance = m.Next()
	c.agreements[a.instance] = a
	m.Start(flags, uint64(purpose), acked)
	c.review()
	return a
}

// conclude acts on the decision.
func (a *Agreement) conclude() {
	c, v := a.c, &a.value
	if a.done {
		return
	}
	var err error
	switch {
	case Purpose(v.Purposes) != a.purpose:
		err = fault.Invalid("some ranks called Agree and others Shrink")
	case a.purpose == closeJob:
		defer c.node.Engine.End(fault.ErrClosed)
	case a.purpose == Shrink:
		a.shrink()
	default:
		a.Flags = v.Flags
		if ranks := v.Unacknowledged(); len(ranks) > 0 {
			err = fault.ProcFailed(c.failuresOf(ranks)...)
		}
	}
	a.finish(err)
}

// failuresOf keeps the order of ranks, so that the error is the same everywhere.
func (c *Comm) failuresOf(ranks []int) []fault.Failure {
	failures := slices.DeleteFunc(slices.Clone(c.Failures()), func(f fault.Failure) bool { return !slices.Contains(ranks, f.Rank) })
	slices.SortFunc(failures, func(a, b fault.Failure) int { return a.Rank - b.Rank })
	return failures
}

func (a *Agreement) shrink() {
	c := a.c
	members := make([]int, 0, c.Size())
	for rank := range c.Size() {
		if !a.value.Excludes(rank) {
			members = append(members, c.Member(rank))
		}
	}
	if id := deriveID(c.ID(), byShrink, 0, a.instance); a.abandoned {
		c.node.renounce(id, members)
	} else {
		a.Shrunk = c.node.open(id, members)
	}
}

func (a *Agreement) finish(err error) {
	a.done, a.err = true, err
	delete(a.c.agreements, a.instance)
	if a.purpose == Shrink {
		a.c.node.endCreation(a.ticket)
	}
	a.c.node.Engine.Fire(&a.signal)
}

func (c *Comm) endAgreements(cause error) {
	for _, a := range c.agreements {
		a.finish(cause)
	}
}

// Wait returns the agreement's error, or the context's while it goes on.
func (a *Agreement) Wait(ctx context.Context) error {
	if err := a.c.node.Engine.Await(ctx, func() bool { return a.done }, &a.signal); err != nil {
		return err
	}
	return a.err
}

// Done returns a channel that is closed when Wait would not block.
func (a *Agreement) Done() <-chan struct{} { return a.c.node.Engine.Channel(&a.signal, a.done) }

// Abandon says that nobody will wait again. A communicator that the agreement goes on to make is revoked.
func (a *Agreement) Abandon() { a.abandoned = true }
