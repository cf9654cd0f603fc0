package comm

import (
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/internal/mpi/service"
)

// header begins a notice, which lasts until the next is begun.
func (c *Comm) header() []byte {
	return service.AppendNotice(c.table.scratch[:0], c.ID(), c.Members(), c.Failures(), c.absent)
}

// ReceiveNotice takes a service.Notice of any kind, and does not keep body.
func (t *Table) ReceiveNotice(from int, kind uint8, body []byte) error {
	m, err := service.ReadNotice(kind, body, roster.MaxMembers)
	if err != nil {
		return err
	}
	// The verdicts come first. An agreement is safe only if each rank has excluded all that the sender had.
	t.ApplyVerdicts(m.Verdicts)
	if kind == service.Knock || kind == service.Withdrawal {
		return t.receiveKnock(from, kind, m.Body)
	}
	if c := t.comms[m.Context]; c != nil {
		return c.onNotice(from, &m)
	}
	if kind == service.Letter && m.Context == noContext {
		return t.deliver(&t.mail, from, m.Body)
	}
	if kind != service.Absent {
		held := m
		held.Body = slices.Clone(m.Body)
		t.hold(m.Context, from, &held)
	}
	return nil
}

// ApplyVerdicts takes those that a peer has relayed.
func (t *Table) ApplyVerdicts(verdicts []fault.Verdict) {
	for _, v := range verdicts {
		t.control.Convict(v, fault.Relayed)
	}
}

// LogDropped reports the error, if any, of taking a service message.
func (t *Table) LogDropped(from int, err error) {
	if err != nil {
		t.log.Error("dropped a service message", zap.Int("peer", from), zap.Error(err))
	}
}

func (c *Comm) onNotice(from int, m *service.Notice) error {
	rank, ok := c.RankOf(from)
	if !ok {
		return fmt.Errorf("member %d is not in context %#x", from, m.Context)
	}
	if c.Failed(rank) || c.table.engine.Err() != nil {
		return nil
	}
	for _, absent := range m.Absent {
		if absent >= c.Size() {
			return wire.ErrMalformed
		}
		c.noteAbsent(absent)
	}
	switch m.Kind {
	case service.Absent:
		c.noteAbsent(rank)
	case service.Window:
		if c.window == nil {
			break // it has been freed
		}
		if err := c.window.Receive(rank, m.Body); err != nil {
			return err
		}
	case service.Letter:
		if err := c.table.deliver(&c.mail, from, m.Body); err != nil {
			return err
		}
	case service.Ping:
		if len(m.Body) > 0 {
			c.pingNext()
		}
	case service.Revoke:
		c.broadcast.Heard(rank)
		c.Revoke()
	default:
		var message agree.Message
		if err := message.Decode(m.Body, c.Size()); err != nil {
			return err
		}
		c.machine(m.Kind).Receive(rank, &message)
	}
	c.review()
	return nil
}
