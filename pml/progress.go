package pml

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/internal/host/sys"
)

// A goroutine that waits polls the rails itself: first in a tight loop, then yielding the core, and
// at last it parks and leaves them to the background goroutine.
const (
	// fullPollEvery is how often a waiter looks beyond the peer that it is waiting for.
	fullPollEvery = 16
	// A tight loop lasts spinUnits: about 2 µs, where a poll of memory is 1 and a system call is 32.
	spinUnits, syscallUnits = 512, 32

	yieldAfter = 20 * time.Microsecond
	parkAfter  = time.Millisecond
	// parkLater applies in shared memory, among large messages or after a long exchange. A silent peer has then
	// most likely lost its core for a moment, and a rank that parked could be woken on that very core.
	parkLater = 10 * time.Millisecond
	// parkSooner applies when this process has other goroutines that may need the thread or the netpoller.
	parkSooner = 100 * time.Microsecond

	// A yield that takes hoggedYield has met a thread that keeps the core, and only a wake-up takes it back.
	hoggedYield = time.Millisecond
	hoggedWaits = 16
)

// crowdedYield is how long a yield takes that has let another thread run, so that spinning would only delay
// that one. System calls differ tenfold between machines, virtual ones above all.
var crowdedYield = sync.OnceValue(func() time.Duration { return time.Microsecond + 2*sys.CallTime() })

// progress is the state of polling and parking.
type progress struct {
	spinning   bool // a goroutine is polling for everybody
	appPolled  bool // the application has polled since the background goroutine last looked
	catchingUp bool // the background goroutine is the one that spins
	idleSpin   bool // the background goroutine spins, though nothing is known to be coming
	armed      bool // traffic wakes the background goroutine
	watchers   int  // parked goroutines and open Done channels that need prompt progress
	// turns counts the goroutines that have left the polling to another since the background goroutine
	// last looked. If they are many they are relaying, and the next will be polling sooner than a bell could ring.
	turns    int
	relaying bool
	// runnable counts the goroutines that have been woken and have yet to run.
	runnable int
	wakes    uint64
	rounds   uint
	dialing  int // first attempts under way

	oversubscribed bool
	skipYields     int
	bulkUntil      time.Duration
	idlePolls      int
	oneThread      bool

	started        time.Time
	alarm, sweepAt time.Duration // since started; zero for never
	ticking        bool          // the alarm is at most a standby period away
	// backoffSteps is how many standby periods the background goroutine now lets pass, less one.
	backoffSteps  atomic.Int64
	attendedTurns int64
}

func (p *progress) initProgress() {
	p.armed, p.started, p.oneThread = true, time.Now(), runtime.GOMAXPROCS(0) == 1
}

func (p *progress) now() time.Duration { return time.Since(p.started) + 1 }

func (p *progress) sharesThreads() bool { return p.oneThread || engines.Load() > 1 }

// Await drives progress until done is true or ctx ends. One of the signals fires when done may
// have changed. done must not change the engine.
func (e *Engine) Await(ctx context.Context, done func() bool, signals ...*Signal) error {
	return e.await(ctx, nil, done, signals)
}

// Doze waits without polling: it is Await for a goroutine that is always waiting, such as a server of active
// messages. It does not ask for prompt progress either.
func (e *Engine) Doze(ctx context.Context, done func() bool, signals ...*Signal) error {
	e.runDeferred()
	for !done() {
		if err := ctx.Err(); err != nil {
			return err
		}
		e.park(ctx, signals, false)
	}
	return nil
}

// await polls hot, which may be nil, more often than other peers.
func (e *Engine) await(ctx context.Context, hot *peer, done func() bool, signals []*Signal) error {
	e.Flush()
	for !done() {
		if !e.spinning && e.err == nil && e.spin(ctx, hot, done) {
			break
		}
		if e.spinning || e.givesTurn() {
			e.turns++
		} else {
			e.turns, e.relaying = 0, false
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		e.park(ctx, signals, true)
	}
	return nil
}

func (e *Engine) park(ctx context.Context, signals []*Signal, watching bool) {
	w := e.pools.waiter()
	w.watching = watching
	if watching {
		e.watchers++
	}
	for _, s := range signals {
		s.sleepers = append(s.sleepers, sleeper{w, w.sleeps})
	}
	e.Unlock()
	select {
	case <-w.wake:
	case <-ctx.Done():
	}
	e.Lock()
	if w.runnable {
		w.runnable = false
		e.runnable--
	}
	e.stopWatching(w)
	w.sleeps++
	for _, s := range signals {
		s.leave()
	}
	e.pools.freeWaiter(w)
}

// spin polls until done is true. It gives up, with done false, when ctx ends or nothing happens.
func (e *Engine) spin(ctx context.Context, hot *peer, done func() bool) bool {
	e.spinning = true
	e.notePolling()
	finished := e.spinLoop(ctx, hot, done)
	e.spinning = false
	return finished
}

func (e *Engine) spinLoop(ctx context.Context, hot *peer, done func() bool) bool {
	var idleSince time.Duration
	for spent := 0; ; {
		progressed, units := e.pollRound(hot)
		if e.contenders.Load() > 0 {
			e.yieldLock()
			progressed = true
		}
		if progressed {
			if done() {
				return true
			}
			// A round that has copied can take as long as a thousand that have not.
			if ctx.Err() != nil {
				return false
			}
			idleSince = 0
		} else if e.givesTurn() {
			return false
		}
		spent += units
		if spent < spinUnits && (progressed || !e.oversubscribed) {
			continue
		}
		spent = 0
		if ctx.Err() != nil || e.err != nil {
			return done()
		}
		if progressed {
			continue
		}
		now := e.now()
		if idleSince == 0 {
			idleSince = now
		}
		goOn := e.pause(now, now-idleSince)
		if done() || !goOn {
			return done()
		}
	}
}

// patience is how long a spin goes on with nothing happening.
func (e *Engine) patience(now time.Duration) time.Duration {
	switch {
	case e.dialing > 0 || e.idleSpin:
		return yieldAfter
	case e.sharesThreads():
		return parkSooner
	case e.amidBulk(now) || e.backoffSteps.Load() > 0 && !e.catchingUp:
		return parkLater
	}
	return parkAfter
}

func (e *Engine) amidBulk(now time.Duration) bool {
	return now < e.bulkUntil && !e.catchingUp && len(e.socketRails) == 0
}

// pause is the slow step of a spin. It returns false when the goroutine should park.
func (e *Engine) pause(now, idle time.Duration) bool {
	if e.transfers > 0 {
		e.bulkUntil = now + parkLater
	}
	if e.amidBulk(now) {
		e.skipYields = 0
	}
	shared := e.sharesThreads() || e.relaying
	switch {
	case idle > e.patience(now):
		return false
	case e.skipYields > 0:
		if idle > yieldAfter {
			e.skipYields--
		}
		return idle <= yieldAfter
	case !e.oversubscribed && !shared && idle < yieldAfter:
		return true
	}
	e.mu.Unlock()
	sys.Yield()
	took := e.now() - now
	if shared {
		runtime.Gosched()
	}
	e.Lock()
	e.oversubscribed = took > crowdedYield()
	if took > hoggedYield {
		e.skipYields = hoggedWaits
	}
	return true
}

// givesTurn reports that a waiter should leave its thread to a goroutine that has work, and will poll next.
func (p *progress) givesTurn() bool { return p.relaying && p.runnable > 0 }

func (e *Engine) yieldLock() {
	e.mu.Unlock()
	runtime.Gosched()
	e.Lock()
}

// pollRound makes one round of progress, and says what it cost.
func (e *Engine) pollRound(hot *peer) (progressed bool, units int) {
	e.rounds++
	if hot == nil || hot.rails.Inbound == nil || e.oversubscribed || e.transfers > 0 && hot.rails.Striped() || e.rounds%fullPollEvery == 0 {
		sockets := len(e.socketRails) > 0
		units = 1 + len(e.memoryRails)
		if sockets {
			units += syscallUnits
		}
		return e.pollAll(sockets), units
	}
	units = 1
	if hot.rails.Inbound.parker == nil {
		units = syscallUnits
	}
	return e.afterPoll(hot.rails.Inbound.link.Poll()), units
}

// pollAll polls every rail in memory and, if asked, every descriptor. That takes the ring of a bell, which
// comes only once for each arm, so any caller but the background goroutine must attend first.
func (e *Engine) pollAll(descriptors bool) bool {
	progressed := descriptors && e.err == nil && e.poller.Dispatch()
	for _, r := range e.memoryRails {
		progressed = r.link.Poll() || progressed
	}
	return e.afterPoll(progressed)
}

// afterPoll follows a poll: it settles, and does a piece of one task.
func (e *Engine) afterPoll(progressed bool) bool {
	if !e.hasDeferred && e.tasks.Len() == 0 {
		return progressed
	}
	e.runDeferred()
	if e.tasks.Len() > 0 {
		t := e.tasks.Pop()
		if t.step() {
			e.tasks.Push(t)
		}
		e.runDeferred()
	}
	return true
}

// Flush sends what bursts have held back, as every wait must, and does the deferred work.
func (e *Engine) Flush() {
	e.burstEpoch++
	if len(e.bursts) > 0 {
		for _, p := range e.bursts {
			p.bursting = false
			p.markDirty()
		}
		e.bursts = e.bursts[:0]
	}
	if e.hasDeferred {
		e.runDeferred()
	}
}

// Poll makes progress without blocking.
func (e *Engine) Poll() {
	e.Flush()
	e.pollOnce()
}

// pollOnce is the progress that a call which does not block makes.
func (e *Engine) pollOnce() {
	// Callers tend to loop, and must not keep a peer on the same core from running.
	const yieldEvery = 32
	if e.err != nil {
		return
	}
	e.notePolling()
	if e.pollAll(len(e.socketRails) > 0) {
		e.idlePolls = 0
		return
	}
	e.idlePolls++
	if e.idlePolls%yieldEvery == 0 {
		e.pause(e.now(), yieldAfter)
	}
}
