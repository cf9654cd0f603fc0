package pml_test

import (
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/transport"
)

const adapterDepth, adapterPiece = 3, 64 << 10

// fabric gives the TCP links of two members RDMA adapters, which move data only while a test lets them.
type fabric struct {
	mu       sync.Mutex
	adapters []*adapter
	lent     [][]byte // by key; nil once the loan has ended
	running  bool
	// By member: how many of its next loans and work requests lack resources, and how many of those it can have at once.
	shortLoans, shortPosts, room [2]int
	// far is a rail whose adapters are on another NUMA node.
	far string
}

func (f *fabric) locked(act func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	act()
}

// run has the adapters do all that they hold, and all that they are given from now on.
func (f *fabric) run() {
	f.locked(func() {
		f.running = true
		for _, a := range f.adapters {
			a.finish(len(a.posted))
		}
	})
}

// holds returns how many work requests a member's adapters on a rail have yet to do.
func (f *fabric) holds(member int, rail string) (n int) {
	f.locked(func() {
		for _, a := range f.adapters {
			if a.member == member && a.rail == rail {
				n += len(a.posted) - len(a.results)
			}
		}
	})
	return n
}

type fabricTransport struct {
	transport.Transport
	f      *fabric
	member int
}

func (f *fabric) wrap(member int, t transport.Transport) transport.Transport {
	return fabricTransport{t, f, member}
}

func (t fabricTransport) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	a := &adapter{f: t.f, member: t.member, rail: t.Rail(conn)}
	var err error
	if a.Link, err = t.Transport.Open(conn, dialed); err != nil {
		return nil, err
	}
	t.f.locked(func() { t.f.adapters = append(t.f.adapters, a) })
	return a, nil
}

type adapter struct {
	transport.Link
	// These are nil. An engine that has a queue calls no method of theirs that is not below.
	transport.Direct
	transport.Lender

	f       *fabric
	member  int
	rail    string
	waker   *transport.Waker
	posted  []nic.Work
	results []int // of those that have ended
	most    int   // that were ever posted at once
}

func (a *adapter) Traits() transport.Traits {
	traits := a.Link.Traits()
	traits.Cost, traits.Lender = cost.Verbs(), a
	return traits
}

func (a *adapter) Start(watcher transport.Watcher, sink transport.Sink) (err error) {
	if a.f.locked(func() { a.waker, err = transport.NewWaker(watcher, sink.Ready) }); err != nil {
		return err
	}
	return a.Link.Start(watcher, sink)
}

func (a *adapter) Close(farewell transport.Farewell) {
	a.waker.Close()
	a.Link.Close(farewell)
}

func (a *adapter) Seal(transport.Farewell) bool {
	a.f.locked(func() { a.posted, a.results = nil, nil })
	return true
}

func (a *adapter) AwaitSealed(time.Duration)                    {}
func (a *adapter) Registered([]byte) bool                       { return false }
func (a *adapter) Expose([]byte, bool) (transport.Region, bool) { return transport.Region{}, true }
func (a *adapter) Reaches(region transport.Region) bool         { return region.Key(a.rail) != nil }

func (a *adapter) Queue() nic.Queue { return a }

func (a *adapter) Shape() nic.Shape {
	shape := nic.Shape{Depth: adapterDepth, MinPiece: adapterPiece, MaxPiece: adapterPiece}
	if a.rail == a.f.far {
		shape.Distance = 11
	}
	return shape
}

type fabricLoan struct {
	f   *fabric
	key int
}

func (l fabricLoan) End() { l.f.locked(func() { l.f.lent[l.key] = nil }) }

func (a *adapter) Register(buffer []byte, _ bool, region transport.Region) (transport.Region, nic.Loan, error) {
	f := a.f
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.shortLoans[a.member] > 0 {
		f.shortLoans[a.member]--
		return region, nil, nic.ErrShortage
	}
	region, _ = region.WithKey(a.rail, binary.LittleEndian.AppendUint32(nil, uint32(len(f.lent))))
	f.lent = append(f.lent, buffer)
	return region, fabricLoan{f, len(f.lent) - 1}, nil
}

func (a *adapter) Lend(buffer []byte, writable bool, region transport.Region) (transport.Region, transport.Loan) {
	region, loan, _ := a.Register(buffer, writable, region) // Lend cannot say why there is no loan
	return region, loan
}

func (a *adapter) Post(w nic.Work) error {
	f := a.f
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.shortPosts[a.member] > 0 {
		f.shortPosts[a.member]--
		return nic.ErrShortage
	}
	held := 0
	for _, other := range f.adapters {
		held += len(other.posted)
	}
	if room := f.room[a.member]; room > 0 && held >= room {
		return nic.ErrShortage
	}
	a.posted = append(a.posted, w)
	if a.most = max(a.most, len(a.posted)); f.running {
		a.finish(len(a.posted))
	}
	return nil
}

// finish does the oldest n work requests.
func (a *adapter) finish(n int) {
	for len(a.results) < n {
		w, moved := a.posted[len(a.results)], 0
		switch remote := a.f.lent[binary.LittleEndian.Uint32(w.Region.Key(a.rail))]; {
		case remote == nil:
		case w.Put:
			moved = copy(remote[w.Offset:], w.Local)
		default:
			moved = copy(w.Local, remote[w.Offset:])
		}
		a.results = append(a.results, moved)
		a.waker.Wake()
	}
}

func (a *adapter) Settle(n int) { a.f.locked(func() { a.finish(n) }) }

func (a *adapter) Collect() (moved int, err error) {
	a.f.mu.Lock()
	defer a.f.mu.Unlock()
	if len(a.results) == 0 {
		return 0, transport.ErrPending
	}
	moved = a.results[0]
	a.posted, a.results = slices.Delete(a.posted, 0, 1), a.results[1:]
	if moved == 0 {
		return 0, transport.ErrSealed
	}
	return moved, nil
}
