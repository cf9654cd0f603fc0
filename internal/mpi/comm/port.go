package comm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/mpi/service"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// A port lets two groups that share no communicator find each other's leaders, who then go on as in Connect. The
// client's leader knocks, and the port's owner answers each knock exactly once: when it accepts the client, when it
// refuses it, or when the client withdraws. So the two always agree on whether they have met.

// ports are those that this member has open, by their serial numbers.
type ports struct {
	run       [16]byte
	openPorts map[uint64]*port
}

type port struct {
	clients   []client // in the order of their knocks
	accepting int      // calls that wait for one
	// death is the latest in the job, until the owner has had an error for it and accepts again. Whoever is awaited at
	// the port may be the dead member, or have gone to recover. So no leader may wait until it has been told.
	death error
	told  map[int]bool // by member
}

// client is a knock. Its ticket is the subject of the answer, and of the letters that follow.
type client struct {
	member int
	ticket uint64
}

func (p *port) tell(member int) {
	if p.death != nil {
		p.told[member] = true
	}
}

func (p *port) mustTell(member int) bool { return p.death != nil && !p.told[member] }

// OpenPort returns the name of a new port.
func (t *Table) OpenPort() string {
	name := t.newPortName()
	if t.openPorts == nil {
		t.openPorts = map[uint64]*port{}
	}
	t.openPorts[name.Serial] = &port{}
	return name.String()
}

// ownPort returns the serial number of a port that is open here.
func (t *Table) ownPort(text string) (uint64, error) {
	name, err := t.readPortName(text)
	switch {
	case err != nil:
		return 0, err
	case int(name.Owner) != t.member:
		return 0, fmt.Errorf("%w: another process has opened it", fault.ErrPort)
	case t.openPorts[name.Serial] == nil:
		return 0, troublePort.err()
	}
	return name.Serial, nil
}

// ClosePort ends every wait at a port.
func (t *Table) ClosePort(name string) error {
	serial, err := t.ownPort(name)
	if err == nil {
		t.closePort(serial)
	}
	return err
}

// ClosePorts closes them all.
func (t *Table) ClosePorts() {
	for _, serial := range slices.Sorted(maps.Keys(t.openPorts)) {
		t.closePort(serial)
	}
}

func (t *Table) closePort(serial uint64) {
	t.refuseClients(t.openPorts[serial], troublePort, func(client) bool { return true })
	delete(t.openPorts, serial)
	t.engine.Fire(&t.news)
}

// DisturbPorts follows the death of a member that the program may know.
func (t *Table) DisturbPorts(v fault.Verdict) {
	for _, serial := range slices.Sorted(maps.Keys(t.openPorts)) {
		p := t.openPorts[serial]
		p.death, p.told = fmt.Errorf("%w (%v), and may have been a client of the port", fault.ErrProcFailed, v.Cause), map[int]bool{}
		t.tellClients(p)
	}
}

// tellClients follows each change at a port. It refuses those that may not wait, unless a call is there to take one.
func (t *Table) tellClients(p *port) {
	if p.accepting == 0 {
		t.refuseClients(p, troubleDisturbed, func(c client) bool { return p.mustTell(c.member) })
	}
	t.engine.Fire(&t.news)
}

func (t *Table) refuseClients(p *port, why trouble, chosen func(client) bool) {
	var kept []client
	for _, c := range p.clients {
		if chosen(c) {
			t.answer(p, c, why)
		} else {
			kept = append(kept, c)
		}
	}
	p.clients = kept
}

func (t *Table) answer(p *port, c client, why trouble) {
	if p != nil && why != noTrouble {
		p.tell(c.member)
	}
	if !t.control.Failed(c.member) {
		correspondence{table: t, subject: c.ticket}.send(c.member, []byte{byte(why)})
	}
}

// receiveKnock takes the body of a service.Knock or a service.Withdrawal.
func (t *Table) receiveKnock(from int, kind uint8, body []byte) error {
	r := wire.NewReader(body)
	p, c := t.openPorts[r.Uint()], client{from, r.Uint()}
	switch {
	case r.Err() != nil:
	case kind == service.Withdrawal:
		if p != nil {
			t.refuseClients(p, troubleRevoked, func(other client) bool { return other == c })
		}
	case p == nil:
		t.answer(nil, c, troublePort)
	default:
		p.clients = append(p.clients, c)
		t.tellClients(p)
	}
	return r.Err()
}

// Accept makes an intercommunicator with the next group that dials a port. Only the leader needs its name, and must
// have opened it. Like Dial, it takes no context, because the other group would have nothing to revoke.
func (c *Comm) Accept(leader int, name string) (*Comm, error) {
	var p *port
	var met client
	made, err := c.meet(leader, func() (*envoy, error) {
		serial, err := c.table.ownPort(name)
		if err != nil {
			return nil, err
		}
		p, met.member = c.table.openPorts[serial], c.table.member
		next, err := c.awaitClient(serial)
		if err != nil {
			return nil, err
		}
		met = next
		c.table.answer(p, met, noTrouble)
		return c.envoy(met.member, met.ticket), nil
	})
	if p != nil && err != nil {
		p.tell(c.table.member)
		p.tell(met.member)
	}
	return made, err
}

func (c *Comm) awaitClient(serial uint64) (client, error) {
	t := c.table
	p := t.openPorts[serial]
	if !p.mustTell(t.member) {
		p.death, p.told = nil, nil
	}
	hopeless := func() error {
		switch {
		case t.openPorts[serial] == nil:
			return troublePort.err()
		case p.mustTell(t.member) && len(p.clients) == 0:
			return cmp.Or(c.Gate(p2p.Collective), p.death)
		}
		return c.Gate(p2p.Collective)
	}
	p.accepting++
	err := t.engine.Await(context.Background(), func() bool { return len(p.clients) > 0 || hopeless() != nil }, &t.news, c.Changed())
	p.accepting--
	defer t.tellClients(p) // those that came in time for this call, and that it does not take
	if err = cmp.Or(err, hopeless()); err != nil {
		return client{}, err
	}
	next := p.clients[0]
	p.clients = slices.Delete(p.clients, 0, 1)
	return next, nil
}

// Dial makes an intercommunicator with the group that accepts at a port. Only the leader needs its name.
func (c *Comm) Dial(leader int, name string) (*Comm, error) {
	return c.meet(leader, func() (*envoy, error) {
		port, err := c.table.readPortName(name)
		if err != nil {
			return nil, err
		}
		if _, inside := c.RankOf(int(port.Owner)); inside {
			return nil, errOverlap
		}
		e := c.envoy(int(port.Owner), c.table.nonce())
		if err = c.awaitKnown(context.Background(), e.to); err == nil {
			err = c.knock(e, port.Serial)
		}
		return e, err
	})
}

// knock returns the owner's answer. An owner that is closing still gives one.
func (c *Comm) knock(e *envoy, serial uint64) error {
	t, at := c.table, address{e.to, e.subject}
	send := func(kind uint8) {
		t.control.SendControl(e.to, kind, wire.AppendUint(wire.AppendUint(e.header(), serial), e.subject))
	}
	over := func() bool { return t.mail.has(at) || t.control.Failed(e.to) || t.engine.Err() != nil }
	if !over() {
		send(service.Knock)
	}
	err := t.engine.Await(context.Background(), func() bool { return over() || c.Gate(p2p.Collective) != nil }, &t.news, c.Changed())
	if err == nil && !over() {
		send(service.Withdrawal)
		err = t.engine.Await(context.Background(), over, &t.news)
	}
	if err = cmp.Or(err, t.engine.Err()); err != nil {
		return err
	}
	if !t.mail.has(at) {
		if t.control.Verdict(e.to) == fault.Left {
			return troublePort.err()
		}
		return fmt.Errorf("%w: it had opened the port", fault.ErrProcFailed)
	}
	switch answer := t.mail.take(at); {
	case len(answer) != 1:
		return wire.ErrMalformed
	case trouble(answer[0]) == noTrouble:
		return nil // even if this group has lost a rank, which the envoy will say
	default:
		return cmp.Or(c.Gate(p2p.Collective), trouble(answer[0]).err())
	}
}

// JoinName returns a name for one Join.
func (t *Table) JoinName() string { return t.newPortName().String() }

// Join makes an intercommunicator of two members that have given each other a JoinName by other means. If the other is
// in another job, it returns neither that nor an error.
func (t *Table) Join(own, other string) (*Comm, error) {
	name, err := t.readPortName(other)
	if errors.Is(err, errOtherJob) {
		return nil, nil
	}
	if err != nil {
		return nil, fault.Invalid("the other end of the socket is not a process of Muster's that is joining")
	}
	c := t.OpenSelf()
	defer func() { _ = c.Free() }() // fails only the second time
	return c.meet(0, func() (*envoy, error) {
		subject := t.correspond(nil, byConnect, min(own, other)+max(own, other), nil).subject
		return c.envoy(int(name.Owner), subject), c.awaitKnown(context.Background(), int(name.Owner))
	})
}

func (c *Comm) envoy(to int, subject uint64) *envoy {
	return &envoy{correspondence: correspondence{table: c.table, group: c, subject: subject}, to: to}
}

// meet is connect for a leader that has yet to find the other. If it cannot, its group gets the error.
func (c *Comm) meet(leader int, find func() (*envoy, error)) (*Comm, error) {
	if err := c.Usable(); err != nil {
		return nil, err
	}
	if c.Rank() != leader {
		return c.connect(context.Background(), leader, nil)
	}
	e, err := find()
	if err != nil {
		e = &envoy{stranded: err}
	}
	return c.connect(context.Background(), leader, e)
}
