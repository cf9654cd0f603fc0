package idle

import "time"

// A goroutine that waits first polls in a tight loop, then yields its core between polls, and at last parks.
// Its patience is in its own time on the core, since waking a Go process costs more than many yields.
const (
	// YieldAfter is how long the tight loop goes on with nothing happening.
	YieldAfter = 20 * time.Microsecond
	parkAfter  = time.Millisecond
	// MostLent is how much of other threads' time a spin may leave out of the count.
	MostLent = 10 * time.Millisecond
	// Each sleep that outlasts parkAfter shows that the spin before it was wasted, and halves the next.
	maxHalvings = 3
	// parkLater applies among large messages or after a long exchange. A silent peer has then most likely lost
	// its core for a moment, and a rank that parked could be woken on that very core.
	parkLater = 10 * time.Millisecond
	// Such spins may take one part in graceShare of the time, so that regular messages cannot keep them up.
	graceShare = 16
	// parkSooner applies when this process has other goroutines that may need the thread or the netpoller.
	parkSooner = 100 * time.Microsecond

	// A yield that takes slowYield has given the core to a thread that keeps it, whereas a wake-up would take it
	// back at once. So the next waitsWithoutYield waits park where they would have yielded. But ranks that all
	// yield have a slow round now and then, and would keep each other parking. So a slow yield adds slowWeight to
	// a suspicion, a quick one to another thread takes one off, and it must reach slowProof.
	slowYield             = time.Millisecond
	waitsWithoutYield     = 16
	slowWeight, slowProof = 2, 6
)

// Load is what else the engine and its process are doing.
type Load struct {
	Transfers     bool // large messages are under way
	Dialing       bool // a first dial is under way, on a goroutine that needs a thread
	SharesThreads bool // the process has only one, or has other engines
}

// Step is what a spinning goroutine does next.
type Step uint8

// The steps.
const (
	Poll        Step = iota
	YieldCore        // to other threads; then call Yielded
	YieldThread      // to other threads, and to other goroutines too
	Park
)

// Pause is for a spin that has had the core for the time idle, with nothing happening.
func (p *Policy) Pause(now, idle time.Duration, load Load) Step {
	if load.Transfers {
		p.bulkUntil = now + parkLater
	}
	inBulk := now < p.bulkUntil && p.state < CatchingUp
	if inBulk {
		p.skipYields = 0
	}
	if idle > parkAfter && !load.Transfers {
		p.graceSpentUntil = max(p.graceSpentUntil, now) + graceShare*(idle-max(p.lastIdle, parkAfter))
	}
	p.lastIdle = idle
	switch {
	case idle > p.spinLimit(now, load, inBulk):
		return Park
	case p.skipYields > 0 && idle > YieldAfter:
		p.skipYields--
		return Park
	case p.skipYields > 0:
		return Poll
	case load.SharesThreads || p.relaying:
		return YieldThread
	case p.oversubscribed || idle >= YieldAfter:
		return YieldCore
	}
	return Poll
}

// spinLimit is how long a spin goes on with nothing happening.
func (p *Policy) spinLimit(now time.Duration, load Load, inBulk bool) time.Duration {
	busy := p.backoffSteps.Load() > 0 && p.state != CatchingUp
	switch {
	case load.Dialing || p.state == IdleSpin:
		return YieldAfter
	case load.SharesThreads:
		return parkSooner
	case inBulk && load.Transfers:
		return parkLater
	case !busy && p.halvings > 0:
		return parkAfter >> p.halvings
	case (busy || inBulk) && p.graceSpentUntil < now+graceShare*(parkLater-parkAfter):
		return parkLater
	}
	return parkAfter
}

// Slept takes the time for which a goroutine was parked after its spin.
func (p *Policy) Slept(took time.Duration) {
	if took > parkAfter {
		p.halvings = min(maxHalvings, p.halvings+1)
	} else {
		p.halvings = 0
	}
}

// Yielded takes the time that a yield took, and the most that one takes if no other thread wants the core. It
// returns how much of that time other threads had.
func (p *Policy) Yielded(took, alone time.Duration) (lent time.Duration) {
	p.oversubscribed = took > alone
	if took > slowYield {
		p.suspicion = min(slowProof, p.suspicion+slowWeight)
		if p.suspicion == slowProof {
			p.skipYields = waitsWithoutYield
		}
	} else if p.oversubscribed {
		p.suspicion = max(0, p.suspicion-1)
	}
	return max(0, took-2*alone)
}

// Oversubscribed reports that the core is shared, so that a peer is unlikely to run while this rank does.
func (p *Policy) Oversubscribed() bool { return p.oversubscribed }
