package network

import (
	"bytes"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
	"github.com/muster-ft/muster/transport"
)

// verbsLink is like a verbs link: a device does its gets and puts, even while either process is frozen.
type verbsLink struct {
	*streamLink
	loans   map[uint64]*loan // by address
	sealed  bool
	pending *operation
}

type loan struct{ ended bool }

func (l *loan) End() { l.ended = true }

// operation is a get or a put that the device has been given.
type operation struct {
	local           []byte // the caller's buffer, or a stage
	event           *sched.Event
	done, signalled bool
	err             error
}

func openVerbsLink(c *conn) (transport.Link, error) {
	if err := exchange(c); err != nil {
		return nil, err
	}
	c.device = &verbsLink{streamLink: newStreamLink(c), loans: map[uint64]*loan{}}
	return c.device, nil
}

func (l *verbsLink) Traits() transport.Traits {
	// Registration is free here, or small messages would never use the device.
	rail := cost.Verbs()
	rail.Direct.Overhead, rail.Mapped.Overhead = 0, 0
	return transport.Traits{Cost: rail, Chunk: network.Chunk, Lender: l}
}

func (l *verbsLink) Start(watcher poll.Watcher, sink transport.Sink) error {
	err := l.streamLink.Start(watcher, sink)
	unwatchStream := l.unwatch
	unwatchDevice := watcher.(*Poller).add(func() bool { return l.pending != nil && l.pending.done && !l.pending.signalled }, func() {
		l.pending.signalled = true
		sink.Ready()
	})
	l.unwatch = func() {
		unwatchStream()
		unwatchDevice()
	}
	return err
}

func (l *verbsLink) Expose(buffer []byte, _ bool) (wire.Region, bool) {
	return expose(buffer, false), true
}

func (l *verbsLink) Lend(_ []byte, _ bool, region wire.Region) (wire.Region, transport.Loan) {
	if _, err := flake(0); err != nil {
		return region, nil
	}
	l.loans[addressOf(region)] = &loan{}
	return region, l.loans[addressOf(region)]
}

func (l *verbsLink) Reaches(region wire.Region) bool {
	return l.peer.device != nil && l.peer.device.loans[addressOf(region)] != nil
}

func (l *verbsLink) Registered([]byte) bool { return network.Mapped }
func (l *verbsLink) Forget(uint64)          {}

func (l *verbsLink) Get(dst []byte, from wire.Region, offset int) (int, error) {
	local, err := l.operate(dst, from, func(local []byte) { copy(local, exposed(from)[offset:]) })
	return copy(dst, local), err
}

func (l *verbsLink) Put(src []byte, to wire.Region, offset int) (int, error) {
	local, err := l.operate(src, to, func(local []byte) { copy(exposed(to)[offset:], local) })
	return len(local), err
}

// operate begins an operation, or returns the memory of the one that has succeeded.
func (l *verbsLink) operate(buffer []byte, region wire.Region, move func(local []byte)) ([]byte, error) {
	op := l.pending
	switch {
	case op == nil && !l.Reaches(region):
		return nil, transport.ErrRefused
	case op == nil:
		sending(false)
		l.begin(buffer, l.peer.device.loans[addressOf(region)], move)
		return nil, transport.ErrPending
	case !op.done:
		return nil, transport.ErrPending
	}
	l.pending = nil
	return op.local, op.err
}

func (l *verbsLink) begin(buffer []byte, lent *loan, move func(local []byte)) {
	op := &operation{local: buffer}
	if len(buffer) <= wire.MaxStaged {
		op.local = bytes.Clone(buffer)
	}
	// A device gives up on a silent path by itself, and any error ends its connection.
	const retryTime = 500 * time.Millisecond
	delay, worked := 2*l.path.delay(), l.path.works()
	if !worked {
		delay = retryTime
	}
	l.pending, op.event = op, sched.Schedule(delay, func() {
		if l.path.works() && !lent.ended && !l.wasReset && !l.peer.device.sealed && !l.peer.owner.Dead() && !l.owner.Dead() {
			move(op.local)
		} else {
			op.local, op.err = nil, transport.ErrSealed
			l.reset()
			l.peer.reset()
		}
		op.done = true
		l.owner.Stir()
	})
}

func (l *verbsLink) Abandon() {
	if l.pending != nil {
		l.pending.event.Cancel()
		l.pending = nil
	}
}

func (l *verbsLink) Seal(transport.Farewell) bool {
	l.sealed = true
	return true
}

func (l *verbsLink) AwaitSealed(time.Duration) {}

func (l *verbsLink) Close(farewell transport.Farewell) {
	l.Seal(farewell)
	l.Abandon()
	l.streamLink.Close(farewell)
}
