// Package pml is the point-to-point messaging layer: matching, requests, send protocols, rails and
// failover. It turns verdicts into errors, and runs the progress engine that the layers above share.
// Programs use package ft.
//
// One lock guards an Engine and everything that hangs from it. Unless a function says otherwise,
// its caller holds that lock; calls that block release it meanwhile.
package pml

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/internal/msg/self"
	"github.com/muster-ft/muster/internal/msg/trace"
	"github.com/muster-ft/muster/internal/msg/wiring"
)

// Config configures an Engine.
type Config struct {
	// Member is this process's number. The job begins with Size members, and spares have higher numbers.
	Member, Size int
	// Network may be nil when Size is 1.
	Network   wiring.Network
	Owner     wiring.Owner
	Protocols cost.Override
	Logger    *zap.Logger
	// Trace may be nil. Close closes it.
	Trace *trace.Writer
	// FirstSequence is the number of the first frame to each peer, and of the first transfer. All
	// members use the same; it is not zero only to test large counters.
	FirstSequence uint64
}

// Engine is one member's messaging layer.
type Engine struct {
	mu         sync.Mutex
	contenders atomic.Int32 // goroutines that want mu
	urgent     atomic.Bool  // the background goroutine should wait for mu
	cfg        Config
	err        error // why the engine has ended
	closing    bool  // no operation may begin
	departed   bool  // offers are refused

	peers      []*peer  // by member, made on first use
	failed     []*peer  // in the order learnt
	causes     sync.Map // of the failed, by member, for those that do not hold the lock
	contexts   map[uint64]*Context
	recent     *Context // the last one that received
	departures Signal   // fires when a member departs or fails

	memoryRails []*rail
	socketRails []*rail
	poller      *poll.Poller

	// Work that waits until no link is being polled.
	unsettled  bool
	ready      fifo.Queue[*rail]
	dirty      fifo.Queue[*peer]
	notices    fifo.Queue[*request]
	events     fifo.Queue[func()]
	letters    letters
	openLetter func() // deliverLetter, made once
	// tasks are long copies, done a piece at a time between polls.
	tasks fifo.Queue[task]

	progress
	bursts     []*peer // peers with coalesced sends
	burstEpoch uint64
	wanted     []*peer // peers to dial at a sweep
	wantedAt   time.Duration

	pools     pools
	buffered  int // bytes that Bsend holds
	transfers int
	counters  counters
	window    int // eager credit for each peer

	// Heads are built here because a call through an interface would move a local to the heap.
	envelopeHead [wire.EnvelopeSize]byte
	offerHead    [wire.OfferSize]byte
	controlHead  [wire.ControlSize]byte
	regionBody   [wire.RegionSize]byte

	dials      context.Context
	stopDials  context.CancelFunc
	goroutines sync.WaitGroup
}

// task reports whether it has more to do at once.
type task interface{ step() bool }

// engines counts those in this process, which compete for its threads.
var engines atomic.Int32

// New starts an engine, which runs until End and is released by Close. The caller needs no lock.
func New(cfg Config) (*Engine, error) {
	poller, err := poll.New()
	if err != nil {
		return nil, err
	}
	e := &Engine{
		cfg: cfg, poller: poller, window: creditWindow(cfg.Size), burstEpoch: 1,
		peers: make([]*peer, cfg.Size), contexts: map[uint64]*Context{},
	}
	e.openLetter = e.deliverLetter
	e.initProgress()
	e.dials, e.stopDials = context.WithCancel(context.Background())
	e.Lock()
	e.attach(mesh.Conn{Link: self.New(), Peer: cfg.Member, Path: mesh.Path{Transport: "self", Local: "self"}})
	e.Unlock()
	engines.Add(1)
	e.goroutines.Go(e.background)
	return e, nil
}

// Lock takes the engine's lock. A goroutine that spins with it gives way.
func (e *Engine) Lock() {
	if !e.mu.TryLock() {
		e.contend()
	}
}

func (e *Engine) contend() {
	e.contenders.Add(1)
	e.mu.Lock()
	e.contenders.Add(-1)
}

// Unlock finishes deferred work, sees to it that progress goes on, and releases the lock.
func (e *Engine) Unlock() {
	if e.unsettled || e.watchers > 0 {
		e.handOver()
	}
	e.mu.Unlock()
}

// later runs event once no link is being polled.
func (e *Engine) later(event func()) {
	e.events.Push(event)
	e.unsettled = true
}

func (e *Engine) schedule(t task) {
	e.tasks.Push(t)
	e.unsettled = true
}

// settle does the deferred work, and whatever that causes.
func (e *Engine) settle() {
	for {
		switch {
		case e.notices.Len() > 0:
			e.notices.Pop().notify()
		case e.events.Len() > 0:
			e.events.Pop()()
		case e.dirty.Len() > 0:
			e.dirty.Pop().pump()
		case e.ready.Len() > 0:
			e.ready.Pop().service()
		default:
			e.unsettled = false
			return
		}
	}
}

// Err returns why the engine has ended, or nil.
func (e *Engine) Err() error { return e.err }

// Close waits for an ended engine's goroutines and frees its descriptors. The caller must not hold
// the lock, and calls it once.
func (e *Engine) Close() error {
	e.goroutines.Wait()
	engines.Add(-1)
	e.Lock()
	defer e.Unlock()
	return errors.Join(e.poller.Close(), e.cfg.Trace.Close())
}
