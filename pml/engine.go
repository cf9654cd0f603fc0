package pml

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/internal/msg/trace"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml/internal/self"
	"github.com/muster-ft/muster/pml/internal/stream"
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
	policy     wiring.Policy
	onSettled  func() // see WhenSettled
	err        error  // why the engine has ended
	closing    bool   // no operation may begin
	departed   bool   // in Close, and all its own messages have arrived, so an unmatched RTS is refused

	// peers are made on first use. The first Size are by member, and the rest are those of spares, in any order.
	peers      []*peer
	spares     map[int]*peer // by member
	forgotten  atomic.Pointer[fault.Forgotten]
	failed     []*peer  // in the order learnt
	causes     sync.Map // member to fault.Cause, for readers that do not hold the lock
	contexts   map[uint64]*Context
	recent     *Context // the last one that received a message
	departures Signal   // fires when a member departs or fails

	memoryRails []*rail
	socketRails []*rail
	poller      *poll.Poller

	// Deferred work. A link must not be polled or closed from inside its own Poll, so whatever could do that is
	// queued here until runDeferred.
	hasDeferred    bool
	ready          fifo.Queue[*rail]
	dirty          fifo.Queue[*peer]
	completions    fifo.Queue[*request]
	events         fifo.Queue[func()]
	services       serviceQueue
	deliverService func() // deliverNextService, bound once so that queueing it allocates nothing
	// tasks are long copies, done a piece at a time between polls.
	tasks fifo.Queue[task]

	progress
	bursts         []*peer // peers with coalesced sends
	burstEpoch     uint64
	lazyDials      []*peer // peers to dial at a sweep
	lazyDialsSince time.Duration
	evictions      evictions

	pools     pools
	buffered  int // bytes that Bsend holds
	transfers int
	setbacks  setbacks
	counters  counters
	// generalOnly closes the express paths of sending and delivery, so that tests can compare them with the general ones.
	generalOnly bool
	expressCall *string // see traceExpressSend
	window      int     // eager credit for each peer

	// Heads are built here because a call through an interface would move a local to the heap.
	envelopeHead [wire.EnvelopeSize]byte
	rtsHead      [wire.OfferSize]byte
	controlHead  [wire.ControlSize]byte
	regionBody   [4 * wire.RegionSize]byte // with room for the usual keys

	dials      context.Context
	stopDials  context.CancelFunc
	goroutines sync.WaitGroup
}

// task is long work. step does one bounded piece, and reports whether more can be done at once.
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
		cfg: cfg, poller: poller, window: stream.Window(cfg.Size), burstEpoch: 1,
		peers: make([]*peer, cfg.Size), spares: map[int]*peer{}, contexts: map[uint64]*Context{},
	}
	e.deliverService = e.deliverNextService
	e.initProgress()
	e.dials, e.stopDials = context.WithCancel(context.Background())
	e.Lock()
	e.addLink(mesh.Conn{Link: self.New(), Peer: cfg.Member, Path: mesh.Path{Transport: "self", Local: "self"}})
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

// Unlock releases the lock. It first does the deferred work, and leaves the polling to the background goroutine if
// anybody is waiting.
func (e *Engine) Unlock() {
	if e.hasDeferred || e.idle.Watchers > 0 {
		e.beforeUnlock()
	}
	e.mu.Unlock()
}

// later defers event until no link is being polled.
func (e *Engine) later(event func()) {
	e.events.Push(event)
	e.hasDeferred = true
}

func (e *Engine) schedule(t task) {
	e.tasks.Push(t)
	e.hasDeferred = true
}

// runDeferred does the deferred work, and any that it defers in turn.
func (e *Engine) runDeferred() {
	for {
		switch {
		case e.completions.Len() > 0:
			e.completions.Pop().notify()
		case e.events.Len() > 0:
			e.events.Pop()()
		case e.dirty.Len() > 0:
			e.dirty.Pop().pump()
		case e.ready.Len() > 0:
			e.ready.Pop().onReady()
		default:
			e.hasDeferred = false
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
