package pml

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/idle"
	"github.com/muster-ft/muster/pml/internal/migrate"
)

// A goroutine that waits polls the rails itself, until package idle has it park and leave them to the background
// goroutine.
const (
	// fullPollEvery is how often a waiter looks beyond the peer that it is waiting for.
	fullPollEvery = 16
	// A tight loop lasts spinUnits: about 2 µs, where a poll of memory is 1 and a system call is 32.
	spinUnits, syscallUnits = 512, 32
)

// loneYield is the most that a yield takes if no other thread wants the core. It is measured, because the cost of
// a system call differs tenfold between machines, virtual ones above all.
var loneYield = sync.OnceValue(func() time.Duration { return time.Microsecond + 2*sys.CallTime() })

// progress is the state of polling and parking.
type progress struct {
	polled
	idle      idle.Policy
	awaited   awaited
	wakes     uint64 // signals that have fired with somebody waiting
	rounds    uint
	idlePolls int
	dialing   int // first attempts under way
	oneThread bool
	started   time.Time
}

func (p *progress) initProgress() {
	p.started, p.oneThread = time.Now(), runtime.GOMAXPROCS(0) == 1
}

// now returns the engine's time, which is never zero.
func (p *progress) now() time.Duration { return time.Since(p.started) + 1 }

// Await drives progress until done is true or ctx ends. One of the signals fires when done may
// have changed. done must not change the engine.
func (e *Engine) Await(ctx context.Context, done func() bool, signals ...*Signal) error {
	return e.await(ctx, focus{}, done, signals)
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

// focus is what a goroutine waits for, if that is one peer's message or a context's collective.
type focus struct {
	peer       *peer
	collective *Context
}

// hot returns the peer to poll more often than the others, or nil.
func (f focus) hot() *peer {
	if c := f.collective; c != nil && c.posted[p2p.Collective].Len() == 1 {
		return c.e.known(c.members[c.posted[p2p.Collective].First().Rank])
	}
	return f.peer
}

func (e *Engine) await(ctx context.Context, on focus, done func() bool, signals []*Signal) error {
	e.Flush()
	for !done() {
		spins := !e.idle.IsSpinning() && e.err == nil
		if spins {
			e.notePolling()
			e.idle.BeginSpin()
			finished := e.spin(ctx, on, done)
			e.idle.EndSpin()
			if finished {
				break
			}
		}
		e.idle.NoteParking()
		if err := ctx.Err(); err != nil {
			return err
		}
		since := e.now()
		e.park(ctx, signals, true)
		if spins {
			e.idle.Slept(e.now() - since)
		}
	}
	return nil
}

// park sleeps, without the lock, until a signal fires or ctx ends. watching asks for prompt progress meanwhile.
func (e *Engine) park(ctx context.Context, signals []*Signal, watching bool) {
	w := e.pools.waiter()
	w.watching = watching
	if watching {
		e.idle.Watchers++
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
		e.idle.Runnable--
	}
	e.stopWatching(w)
	w.sleeps++
	for _, s := range signals {
		s.leave()
	}
	e.pools.freeWaiter(w)
}

// spin polls until done is true. It gives up, and reports false, when ctx ends or nothing happens for too long.
func (e *Engine) spin(ctx context.Context, on focus, done func() bool) bool {
	var idleSince, lent time.Duration
	for spent := 0; ; {
		progressed, units := e.pollRound(on.hot())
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
		} else if e.idle.GivesTurn() {
			return false
		}
		spent += units
		if spent < spinUnits && (progressed || !e.idle.Oversubscribed()) {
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
			idleSince, lent = now, 0
		}
		more, goOn := e.pause(now, now-idleSince-lent)
		lent = min(lent+more, idle.MostLent)
		if done() || !goOn {
			return done()
		}
	}
}

// pause is the slow step of a spin in which nothing has happened for a while. It says how long other threads
// have had the core, and whether to go on rather than park.
func (e *Engine) pause(now, quiet time.Duration) (lent time.Duration, goOn bool) {
	step := e.idle.Pause(now, quiet, idle.Load{
		Transfers: e.transfers > 0, Dialing: e.dialing > 0,
		SharesThreads: e.oneThread || engines.Load() > 1,
	})
	if step == idle.Poll || step == idle.Park {
		return 0, step == idle.Poll
	}
	e.mu.Unlock()
	sys.Yield()
	took := e.now() - now
	if step == idle.YieldThread {
		runtime.Gosched()
	}
	e.Lock()
	lent = e.idle.Yielded(took, loneYield())
	if e.idle.ShouldMove(now + took) {
		e.mu.Unlock()
		migrate.LeaveSharedCore()
		e.Lock()
	}
	if step == idle.YieldThread {
		return 0, true // the process's other goroutines need the netpoller
	}
	return lent, true
}

// yieldLock lets the goroutines that want the lock have it.
func (e *Engine) yieldLock() {
	e.mu.Unlock()
	runtime.Gosched()
	e.Lock()
}

// pollRound makes one round of progress, and says what it cost.
func (e *Engine) pollRound(hot *peer) (progressed bool, units int) {
	e.rounds++
	if hot == nil || hot.rails.Inbound == nil || e.idle.Oversubscribed() || e.transfers > 0 && !hot.hasAllTransfers() || e.rounds%fullPollEvery == 0 {
		sockets := len(e.socketRails) > 0
		units = 1 + len(e.loneRails) + len(e.pollSets)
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

// hasAllTransfers reports that the engine's transfers need no rail but the one on which the peer sends.
func (p *peer) hasAllTransfers() bool {
	return p.e.transfers <= len(p.sends)+len(p.offers) && !p.rails.Striped()
}

// pollAll polls every rail in memory and, if asked, every descriptor. Polling the descriptors consumes a peer's
// doorbell, which rings only once each time the rails are armed. So any caller that asks for it, but the
// background goroutine, must call notePolling first; otherwise that goroutine could sleep through the next
// message.
func (e *Engine) pollAll(descriptors bool) bool {
	progressed := descriptors && e.err == nil && e.poller.Dispatch()
	return e.afterPoll(e.pollMemory() || progressed)
}

// afterPoll does the deferred work and a piece of one task. It reports whether it or the poll did anything.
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

// Flush sends the frames that were held back to be coalesced, as every wait must, and does the deferred work.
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
		e.pause(e.now(), idle.YieldAfter)
	}
}
