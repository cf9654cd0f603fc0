package network

import (
	"bytes"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
	"github.com/muster-ft/muster/transport"
)

// verbsLink is like a verbs link: a device does its gets and puts, in order, even while either process is frozen.
type verbsLink struct {
	*streamLink
	loans    map[uint64]*loan // by address
	sealed   bool
	distance int

	posted []*operation
	done   int          // how many of those have ended
	next   *sched.Event // the end of the next
	news   bool         // one has ended since the sink was told
}

type loan struct{ ended bool }

func (l *loan) End() { l.ended = true }

// operation is a get or a put that the device has been given.
type operation struct {
	nic.Work
	lent *loan
	// answer is the data of a get that has been read already, and is on the wire.
	answer []byte
	err    error
}

func openVerbsLink(c *conn) (transport.Link, error) {
	if err := exchange(c); err != nil {
		return nil, err
	}
	c.device = &verbsLink{streamLink: newStreamLink(c), loans: map[uint64]*loan{}, distance: sched.Pick(0, 0, 11)}
	return c.device, nil
}

func (l *verbsLink) Traits() transport.Traits {
	// Registration is free here, or small messages would never use the device.
	rail := cost.Verbs()
	rail.Direct.Overhead, rail.Mapped.Overhead = 0, 0
	return transport.Traits{Cost: rail, Chunk: network.Chunk, Lender: l}
}

func (l *verbsLink) Queue() nic.Queue {
	if network.Depth == 0 {
		return nil
	}
	return l
}

func (l *verbsLink) Shape() nic.Shape {
	return nic.Shape{Depth: network.Depth, MinPiece: network.Piece, MaxPiece: 8 * network.Piece, Distance: l.distance}
}

func (l *verbsLink) Start(watcher poll.Watcher, sink transport.Sink) error {
	err := l.streamLink.Start(watcher, sink)
	unwatchStream := l.unwatch
	unwatchDevice := watcher.(*Poller).add(func() bool { return l.news }, func() {
		l.news = false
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

func (l *verbsLink) Register(_ []byte, _ bool, region wire.Region) (wire.Region, nic.Loan, error) {
	if err := shortage(); err != nil {
		return region, nil, err
	}
	l.loans[addressOf(region)] = &loan{}
	return region, l.loans[addressOf(region)], nil
}

// shortage is the result of a registration. Shortages come in spells, some of which outlast the retries.
func shortage() error {
	if sched.Elapsed() >= network.shortUntil && sched.Float64() < network.Flakiness/4 {
		network.shortUntil = sched.Elapsed() + sched.Between(10*time.Microsecond, 5*time.Millisecond)
	}
	if sched.Elapsed() < network.shortUntil {
		return nic.ErrShortage
	}
	return nil
}

func (l *verbsLink) Reaches(region wire.Region) bool {
	return l.peer.device != nil && l.peer.device.loans[addressOf(region)] != nil
}

func (l *verbsLink) Registered([]byte) bool { return network.Mapped }
func (l *verbsLink) Forget(uint64)          {}

func (l *verbsLink) Post(w nic.Work) error {
	if len(l.posted) >= max(network.Depth, 1) {
		sched.Fail("a device was given more than %d work requests", len(l.posted))
	}
	if !l.Reaches(w.Region) {
		return transport.ErrRefused
	}
	if err := shortage(); err != nil {
		return err
	}
	if n, _ := flake(len(w.Local)); n > 0 {
		w.Local = w.Local[:n]
	}
	sending(false)
	l.posted = append(l.posted, &operation{Work: w, lent: l.peer.device.loans[addressOf(w.Region)]})
	if l.next == nil {
		l.work(2 * l.path.delay())
	}
	return nil
}

// work schedules the end of the next operation. One that has waited behind another has had its round trip.
func (l *verbsLink) work(delay time.Duration) {
	// A device gives up on a silent path by itself.
	const retryTime = 500 * time.Millisecond
	if l.next = nil; l.done == len(l.posted) {
		return
	}
	op := l.posted[l.done]
	delay += l.path.perKiB * time.Duration(len(op.Local)>>10)
	if sched.Float64() < network.Stumbles/8 {
		delay += sched.N(200 * time.Millisecond)
	}
	if !op.Put && l.allowed(op) && sched.OneIn(2) {
		op.answer = bytes.Clone(exposed(op.Region)[op.Offset:][:len(op.Local)])
	}
	if !l.path.works() && !l.wasReset {
		delay = retryTime
	}
	l.next = sched.Schedule(delay, func() {
		l.finish(!l.wasReset && !l.owner.Dead())
		l.work(l.path.delay() - l.path.latency)
	})
}

// finish ends the next operation. Any error ends the connection.
func (l *verbsLink) finish(may bool) {
	if op := l.posted[l.done]; !may || !l.move(op) {
		op.Local, op.err = nil, transport.ErrSealed
		l.reset()
		l.peer.reset()
	}
	l.done, l.news = l.done+1, true
	l.owner.Stir()
}

func (l *verbsLink) allowed(op *operation) bool {
	return l.path.works() && !op.lent.ended && !l.peer.device.sealed && !l.peer.owner.Dead()
}

func (l *verbsLink) move(op *operation) bool {
	switch remote := exposed(op.Region)[op.Offset:]; {
	case op.answer != nil:
		copy(op.Local, op.answer)
	case !l.allowed(op):
		return false
	case op.Put:
		copy(remote, op.Local)
	default:
		copy(op.Local, remote)
	}
	return true
}

func (l *verbsLink) Collect() (int, error) {
	if l.done == 0 {
		return 0, transport.ErrPending
	}
	op := l.posted[0]
	l.posted, l.done = slices.Delete(l.posted, 0, 1), l.done-1
	return len(op.Local), op.err
}

// Settle takes no time. Now and then it runs out of patience, which costs the link.
func (l *verbsLink) Settle(n int) {
	if l.done >= n {
		return
	}
	l.next.Cancel()
	for patient := !sched.OneIn(8); l.done < n; {
		l.finish(patient && !l.wasReset)
	}
	l.work(l.path.delay())
}

// Seal stops the device. A put that is on the wire still arrives, however late, unless its loan has ended.
func (l *verbsLink) Seal(transport.Farewell) bool {
	if l.next != nil {
		l.next.Cancel()
		if op := l.posted[l.done]; op.Put {
			op.Local = bytes.Clone(op.Local)
			sched.Schedule(sched.Between(time.Microsecond, 100*time.Millisecond), func() { l.move(op) })
		}
	}
	l.sealed, l.next = true, nil
	return true
}

func (l *verbsLink) AwaitSealed(time.Duration) {}

func (l *verbsLink) Close(farewell transport.Farewell) {
	l.Seal(farewell)
	l.streamLink.Close(farewell)
}
