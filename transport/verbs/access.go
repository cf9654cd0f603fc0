//go:build verbs

package verbs

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/verbs/internal/flow"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

const (
	// depth is how many gets and puts a link has in flight.
	depth = 4
	// maxAccess is the most that one get or put moves, and so the most that it has to register.
	maxAccess = 1 << 20
	// minAccess takes about as long on the wire as its registration does.
	minAccess = 128 << 10
	// Up to stagingSize goes through a staging buffer of the port if one is free, which is cheaper than a registration.
	stagingSize = wire.MaxStaged
	// abandonPatience is how long accesses that are no longer wanted may take to end by themselves.
	abandonPatience = 100 * time.Millisecond
)

// The send queue holds all that can be posted at once. A put is two requests.
const _ = uint(ibv.SendDepth - flow.Window - flow.MaxNotes - 2*depth)

// access is a get or put that is under way, or whose result has not been collected.
type access struct {
	size    int
	pending int // requests that have not completed
	// staging is what the device uses in place of the caller's buffer, if anything. pooled says that it is the port's.
	staging ibv.Local
	pooled  bool
	// unstageTo is where the data of a staged get has yet to be copied.
	unstageTo []byte
	// own is a registration that was made for it.
	own *ibv.Region
}

func (l *link) Reaches(region transport.Region) bool {
	_, ok := remoteOf(region, l.peerRail)
	return ok
}

func (l *link) Queue() nic.Queue { return l }

func (l *link) Shape() nic.Shape {
	return nic.Shape{Depth: depth, MinPiece: minAccess, MaxPiece: maxAccess, Distance: l.port.distance}
}

func (l *link) Post(w nic.Work) error { return l.begin(w, false) }

// begin posts an access. With mustStage a small one leaves the caller's buffer alone, whatever that costs.
func (l *link) begin(w nic.Work, mustStage bool) error {
	remote, ok := remoteOf(w.Region, l.peerRail)
	switch {
	case l.err != nil:
		return l.err
	case !ok || len(w.Local) == 0 || len(l.accesses) == depth:
		return transport.ErrRefused
	}
	remote.Address += uint64(w.Offset)
	w.Local = w.Local[:min(len(w.Local), maxAccess)]
	a, local, err := l.reach(w, mustStage)
	if err != nil {
		return err
	}
	if w.Put {
		a.pending, err = 2, l.writeAndConfirm(local, remote)
	} else {
		a.pending, err = 1, l.queue.Read(l.requestID(accessID), local, remote)
	}
	l.accesses = append(l.accesses, a)
	l.must(err) // which Collect reports
	return nil
}

// writeAndConfirm reads the last byte back. A write completes when the peer's adapter has the data,
// which the news of it could still overtake on another rail; a read completes only after it is in memory.
func (l *link) writeAndConfirm(from ibv.Local, to ibv.Remote) error {
	if err := l.queue.Write(l.requestID(accessID), from, to); err != nil {
		return err
	}
	to.Address += uint64(len(from.Bytes) - 1)
	return l.queue.Read(l.requestID(accessID), l.own.Part(ownSize-1, 1), to)
}

// reach returns the memory that the device is to use for a buffer of this process.
func (l *link) reach(w nic.Work, mustStage bool) (a access, local ibv.Local, err error) {
	a.size = len(w.Local)
	if a.size <= stagingSize && !slices.ContainsFunc(l.accesses, func(other access) bool { return other.pooled }) {
		a.staging, a.pooled = l.hub.pool.staging.take()
		if !a.pooled && mustStage {
			a.staging.Bytes = make([]byte, a.size)
			if a.own, err = l.port.register(a.staging.Bytes, ibv.LocalWrite); err != nil {
				return a, local, err
			}
			a.staging.Region = a.own
		}
	}
	if a.staging.Bytes != nil {
		if w.Put {
			copy(a.staging.Bytes, w.Local)
		} else {
			a.unstageTo = w.Local
		}
		return a, a.staging.Part(0, a.size), nil
	}
	if region := l.port.keptRegion(w.Local); region != nil {
		return a, ibv.Local{Bytes: w.Local, Region: region}, nil
	}
	rights := ibv.LocalWrite
	if w.Put {
		rights = 0
	}
	if a.own, err = l.port.register(w.Local, rights); err != nil && !errors.Is(err, nic.ErrShortage) {
		err = fmt.Errorf("%w: %w", transport.ErrRefused, err)
	}
	return a, ibv.Local{Bytes: w.Local, Region: a.own}, err
}

// accessCompleted takes a completion. A queue pair gives them in the order of its requests.
func (l *link) accessCompleted() {
	i := slices.IndexFunc(l.accesses, func(a access) bool { return a.pending > 0 })
	if i < 0 {
		return // the link has failed meanwhile
	}
	a := &l.accesses[i]
	a.pending--
	if a.pending == 0 {
		l.unregister(a)
		l.readyDue = true
	}
}

// unregister follows the completion of an access, or the end of the queue pair.
func (l *link) unregister(a *access) {
	if a.own != nil {
		l.port.check(a.own.Close())
		a.own = nil
	}
}

// dropAccesses forgets the oldest n, which have completed or lost their queue pair.
func (l *link) dropAccesses(n int) {
	for i := range n {
		a := &l.accesses[i]
		l.unregister(a)
		if a.pooled {
			l.hub.pool.staging.give(a.staging)
		}
	}
	l.accesses = slices.Delete(l.accesses, 0, n)
}

func (a *access) unstage() {
	copy(a.unstageTo[:min(a.size, len(a.unstageTo))], a.staging.Bytes)
	a.unstageTo = nil
}

func (l *link) Collect() (int, error) {
	switch l.reap(); {
	case l.err != nil:
		return 0, l.err
	case l.accesses[0].pending > 0:
		return 0, transport.ErrPending
	}
	size := l.accesses[0].size
	l.accesses[0].unstage()
	l.dropAccesses(1)
	return size, nil
}

// Settle gives up the link if need be, since verbs cannot take a request back.
func (l *link) Settle(n int) {
	if !l.await(abandonPatience, func() bool { return l.err != nil || l.accesses[n-1].pending == 0 }) {
		l.fail(errors.New("an abandoned get or put did not end"))
	}
	for i := range min(n, len(l.accesses)) {
		l.accesses[i].unstage()
	}
}
