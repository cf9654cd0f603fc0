package idle

import "time"

// A goroutine that waits first polls in a tight loop, then yields its core between polls, and at last parks.
const (
	// YieldAfter is how long the tight loop goes on with nothing happening.
	YieldAfter = 20 * time.Microsecond
	parkAfter  = time.Millisecond
	// parkLater applies in shared memory, among large messages or after a long exchange. A silent peer has then
	// most likely lost its core for a moment, and a rank that parked could be woken on that very core.
	parkLater = 10 * time.Millisecond
	// parkSooner applies when this process has other goroutines that may need the thread or the netpoller.
	parkSooner = 100 * time.Microsecond

	// A yield that takes slowYield has given the core to a thread that keeps it, whereas a wake-up would take it
	// back at once. So the next waitsWithoutYield waits park where they would have yielded.
	slowYield         = time.Millisecond
	waitsWithoutYield = 16
)

// Load is what else the engine and its process are doing.
type Load struct {
	Transfers     bool // large messages are under way
	Sockets       bool // some rails are not in memory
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

// Pause is for a spin in which nothing has happened for the time idle.
func (p *Policy) Pause(now, idle time.Duration, load Load) Step {
	if load.Transfers {
		p.bulkUntil = now + parkLater
	}
	inBulk := now < p.bulkUntil && p.state < CatchingUp && !load.Sockets
	if inBulk {
		p.skipYields = 0
	}
	switch {
	case idle > p.spinLimit(load, inBulk):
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
func (p *Policy) spinLimit(load Load, inBulk bool) time.Duration {
	switch {
	case load.Dialing || p.state == IdleSpin:
		return YieldAfter
	case load.SharesThreads:
		return parkSooner
	case inBulk || p.backoffSteps.Load() > 0 && p.state != CatchingUp:
		return parkLater
	}
	return parkAfter
}

// Yielded takes the time that a yield took, and the most that one takes if no other thread wants the core.
func (p *Policy) Yielded(took, alone time.Duration) {
	p.oversubscribed = took > alone
	if took > slowYield {
		p.skipYields = waitsWithoutYield
	}
}

// Oversubscribed reports that the core is shared, so that a peer is unlikely to run while this rank does.
func (p *Policy) Oversubscribed() bool { return p.oversubscribed }
