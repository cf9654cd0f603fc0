package comm

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/internal/mpi/osc"
)

// The service messages. Those up to serviceAbsent are about one context, and have a notice's form.
const (
	serviceAgree  uint8 = iota // an agree.Message
	serviceRetire              // an agree.Message of the retirement, or of a claim's confirmation
	serviceRevoke
	serviceAbsent // the sender does not have the context, and never will

	serviceVerdicts // a list of verdicts
	serviceAbort    // the text that follows ErrAborted's
	serviceFlush    // answered by serviceFlushed
	serviceFlushed
	serviceGoodbye // pairs of a context and the first agreement that the sender will not join

	// These have a notice's form too.
	serviceWindow // an osc message
	servicePing   // answered only by serviceAbsent; one with a body is passed on
)

// services is what a Node keeps for its service messages.
type services struct {
	accounts map[int]*osc.Account // by member
}

// notice is a message about one context. It carries all that its sender knows of who has gone.
type notice struct {
	service  uint8
	context  uint64
	verdicts []fault.Verdict
	absent   []int
	body     []byte
}

func appendVerdict(b []byte, v fault.Verdict) []byte {
	return wire.AppendUint(wire.AppendUint(b, uint64(v.Member)), uint64(v.Cause))
}

func readVerdicts(r *wire.Reader, members int) []fault.Verdict {
	var verdicts []fault.Verdict
	for range r.Count() {
		v := fault.Verdict{Member: r.Below(members), Cause: fault.Cause(r.Below(math.MaxUint8))}
		if !v.Cause.Valid() {
			r.Fail()
			return nil
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// header begins a notice, which lasts until the next is begun.
func (c *Comm) header() []byte {
	return wire.AppendInts(c.appendVerdicts(wire.AppendUint(c.node.scratch[:0], c.ID())), c.absent)
}

func (c *Comm) appendVerdicts(b []byte) []byte {
	b = wire.AppendUint(b, uint64(len(c.Failures())))
	for _, f := range c.Failures() {
		b = appendVerdict(b, fault.Verdict{Member: c.Member(f.Rank), Cause: f.Cause})
	}
	return b
}

// sayGoodbye first gives every reason for which this member may have stopped short. A member that is
// waiting for it must fail for that reason, and not convict it.
func (n *Node) sayGoodbye(member int) {
	if verdicts := n.control.Verdicts(); len(verdicts) > 0 {
		body := wire.AppendUint(nil, uint64(len(verdicts)))
		for _, v := range verdicts {
			body = appendVerdict(body, v)
		}
		n.control.SendControl(member, serviceVerdicts, body)
	}
	for _, c := range n.comms {
		if _, shared := c.RankOf(member); shared && c.Revoked() {
			n.control.SendControl(member, serviceRevoke, c.header())
		}
	}
	n.control.SendControl(member, serviceGoodbye, n.goodbye)
}

func absence(context uint64) []byte {
	return wire.AppendInts(wire.AppendUint(wire.AppendUint(nil, context), 0), nil)
}

func readNotice(service uint8, body []byte, members int) (notice, error) {
	r := wire.NewReader(body)
	m := notice{service: service, context: r.Uint(), verdicts: readVerdicts(&r, members), absent: r.Ints(), body: r.Rest()}
	return m, r.Err()
}

func (n owner) Received(from int, service uint8, body []byte) {
	var err error
	switch service {
	case serviceAgree, serviceRetire, serviceRevoke, serviceAbsent, serviceWindow, servicePing:
		err = n.onNotice(from, service, body)
	case serviceVerdicts:
		r := wire.NewReader(body)
		verdicts := readVerdicts(&r, roster.MaxMembers)
		if err = r.Err(); err == nil {
			n.apply(verdicts)
		}
	case serviceAbort:
		n.abort(string(body))
	case serviceFlush:
		n.control.SendControl(from, serviceFlushed, nil)
	case serviceFlushed:
		n.flushed(from)
	case serviceGoodbye:
		err = n.onGoodbye(from, body)
	default:
		err = errors.New("unknown service")
	}
	n.logMalformed(from, err)
}

func (n *Node) logMalformed(from int, err error) {
	if err != nil {
		n.log.Error("dropped a service message", zap.Int("peer", from), zap.Error(err))
	}
}

func (n *Node) apply(verdicts []fault.Verdict) {
	for _, v := range verdicts {
		n.control.Convict(v, fault.Relayed)
	}
}

func (n *Node) onNotice(from int, service uint8, body []byte) error {
	m, err := readNotice(service, body, roster.MaxMembers)
	if err != nil {
		return err
	}
	n.apply(m.verdicts)
	if c := n.comms[m.context]; c != nil {
		return c.onNotice(from, &m)
	}
	if service != serviceAbsent {
		held := m
		held.body = slices.Clone(m.body)
		n.hold(m.context, from, &held)
	}
	return nil
}

func (c *Comm) onNotice(from int, m *notice) error {
	rank, ok := c.RankOf(from)
	if !ok {
		return fmt.Errorf("member %d is not in context %#x", from, m.context)
	}
	if c.Failed(rank) || c.node.Engine.Err() != nil {
		return nil
	}
	for _, absent := range m.absent {
		if absent >= c.Size() {
			return wire.ErrMalformed
		}
		c.noteAbsent(absent)
	}
	switch m.service {
	case serviceAbsent:
		c.noteAbsent(rank)
	case serviceWindow:
		if c.window == nil {
			break // it has been freed
		}
		if err := c.window.Receive(rank, m.body); err != nil {
			return err
		}
	case servicePing:
		if len(m.body) > 0 {
			c.pingNext()
		}
	case serviceRevoke:
		c.broadcast.Heard(rank)
		c.Revoke()
	default:
		var message agree.Message
		if err := message.Decode(m.body, c.Size()); err != nil {
			return err
		}
		c.machine(m.service).Receive(rank, &message)
	}
	c.review()
	return nil
}
