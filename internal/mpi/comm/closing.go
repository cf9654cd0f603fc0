package comm

import (
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/service"
)

// closing is the communicators' part in the end of a job, which is an agreement on the closing communicator.
// That has every admitted member, so it is replaced whenever spares are admitted, returned or forgotten.
type closing struct {
	generation uint64 // how often it has been replaced
	closeComm  *Comm  // nil until this member enters the agreement
	// departed has, for each member that has said goodbye, the first agreement that it will not
	// join on each context. It joins none on the others.
	departed map[int]map[uint64]uint64
}

// isClosing reports a closing communicator's context. Its traffic is kept until this member closes too, or it is replaced.
func isClosing(id uint64) bool { return id-firstClosingID < roster.MaxGeneration }

func (t *Table) closingID() uint64 { return firstClosingID + t.generation }

// AgreeToClose enters the agreement whose decision ends the engine.
func (t *Table) AgreeToClose(admitted []int) {
	t.closeComm = t.open(t.closingID(), admitted)
	t.lastWord = t.closeComm.Begin(closeJob, t.closeFlags())
	t.leaveIfDisconnected()
}

// MembersChanged drops the closing communicator. If this member had entered its agreement, it enters that of the
// next, whose members admitted gives. The old agreement can still succeed only if no live member knew of the change.
func (t *Table) MembersChanged(admitted func() []int) { t.replaceClosing(t.generation+1, admitted) }

// replaceClosing skips generations in a member that has joined after them.
func (t *Table) replaceClosing(generation uint64, admitted func() []int) {
	old := t.closingID()
	t.generation = generation
	delete(t.comms, old)
	t.control.Discard(old)
	for id := range t.held {
		if isClosing(id) && id < t.closingID() {
			delete(t.held, id)
			t.control.Discard(id)
		}
	}
	if t.closeComm != nil {
		t.AgreeToClose(admitted())
	}
}

// Goodbye returns the body of this member's service.Goodbye, which is never nil.
func (t *Table) Goodbye() []byte {
	body := []byte{}
	for id, c := range t.comms {
		if m := c.machines[service.Agree]; m != nil {
			body = service.AppendGoodbye(body, id, m.Next())
		}
	}
	return body
}

// SendRevokes tells a member of every revoked communicator that it shares with this one.
func (t *Table) SendRevokes(member int) {
	for _, c := range t.comms {
		if _, shared := c.RankOf(member); shared && c.Revoked() {
			t.control.SendControl(member, service.Revoke, c.header())
		}
	}
}

// ReceiveGoodbye takes a member's service.Goodbye.
func (t *Table) ReceiveGoodbye(from int, body []byte) error {
	limits, err := service.ReadGoodbye(body)
	if err != nil {
		return err
	}
	if t.departed == nil {
		t.departed = map[int]map[uint64]uint64{}
	}
	t.departed[from] = limits
	t.control.Departed(from)
	t.engine.Fire(&t.news)
	for _, c := range t.comms {
		c.convictDeparted()
		if c.window != nil {
			c.window.ConvictDepartedHolders()
			c.window.ConvictDepartedTargets()
		}
	}
	return nil
}

// convictDeparted convicts a closed member that an agreement would wait for in vain.
func (c *Comm) convictDeparted() {
	t := c.table
	if len(t.departed) == 0 || len(c.agreements) == 0 || c == t.closeComm || c == t.brood {
		return
	}
	for rank, instance := range c.machine(service.Agree).Awaited() {
		if limits, ok := t.departed[c.Member(rank)]; ok && instance >= limits[c.ID()] {
			// The verdict changes the machine, and brings us back here for the next.
			t.control.Convict(fault.Verdict{Member: c.Member(rank), Cause: fault.Left}, fault.Witnessed)
			return
		}
	}
}
