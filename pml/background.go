package pml

import (
	"context"
	"time"
)

const (
	// takeoverDelay is how soon the background goroutine takes over from an application that stops polling.
	// Until then peers need not make a system call to wake this rank.
	takeoverDelay = time.Millisecond
	// Each look costs the application a context switch, so one that has polled for long is looked at less often.
	maxLeisure, turnsPerLeisure = 7, 4
	relayTurns                  = 4
	// sweepEvery is the period of acknowledgements, stall checks and lazy dials, while any is due.
	sweepEvery = 20 * time.Millisecond
	// maxMisses is how often the background goroutine leaves a busy engine alone before it insists.
	maxMisses = 8
)

// background makes progress while the application does not.
func (e *Engine) background() {
	for misses := int64(0); ; {
		e.poller.Sleep()
		if !e.mu.TryLock() {
			periods := 1 + e.backoffSteps.Load()
			misses += periods
			if misses < maxMisses+2*(periods-1) && !e.urgent.Load() {
				e.poller.SetAlarm(time.Now().Add(time.Duration(periods) * takeoverDelay))
				continue
			}
			e.contend()
		}
		misses = 0
		running := e.backgroundTurn()
		e.mu.Unlock()
		if !running {
			return
		}
	}
}

// backgroundTurn is one turn of the background goroutine. It returns false when the engine has ended.
func (e *Engine) backgroundTurn() bool {
	e.urgent.Store(false)
	e.Flush()
	wakes := e.wakes
	if e.pollAll(true) && !e.appPolled {
		e.catchUp(wakes)
	}
	if e.sweepAt != 0 && e.now() >= e.sweepAt {
		e.sweepAt = 0
		e.sweep()
	}
	e.Flush()
	if e.err != nil {
		return false
	}
	e.alarm, e.ticking = e.sweepAt, false
	e.relaying, e.turns = e.turns >= relayTurns, 0
	standingBy := e.spinning || e.appPolled && !e.armed && (e.watchers == 0 || e.relaying)
	if standingBy {
		e.standBy()
	}
	e.appPolled = false
	e.applyAlarm()
	if !standingBy {
		e.attendedTurns = 0
		e.backoffSteps.Store(0)
		e.arm()
	}
	return e.err == nil
}

// standBy sets the time of the next look. Sockets need their acknowledgements on time.
func (e *Engine) standBy() {
	e.attendedTurns++
	if len(e.socketRails) > 0 {
		e.attendedTurns = 0
	}
	leisure := min(maxLeisure, e.attendedTurns/turnsPerLeisure)
	e.backoffSteps.Store(leisure)
	e.alarm, e.ticking = e.now()+time.Duration(1+leisure)*takeoverDelay, leisure == 0
}

// Hurry asks for prompt background progress, because the application has begun an operation that should go on
// while it computes.
func (e *Engine) Hurry() {
	e.attendedTurns = 0
	if e.backoffSteps.Load() > 0 {
		e.backoffSteps.Store(0)
		e.wakeSoon()
	}
}

// catchUp works until the rails are quiet, the application takes over, or a standby period is up.
func (e *Engine) catchUp(wakes uint64) {
	for until := e.now() + takeoverDelay; !e.appPolled && e.wakes == wakes && e.now() < until && e.pollAll(len(e.socketRails) > 0); {
		if e.contenders.Load() > 0 {
			e.yieldLock()
		}
	}
	// While the application only waits, its core is free. Sleeping between the chunks of a message, or
	// between the requests to a window, would cost more than they do.
	until := e.now() + sweepEvery
	enough := func() bool { return e.wakes != wakes || e.watchers == 0 || e.now() > until }
	if !e.spinning && e.err == nil && !enough() {
		e.catchingUp, e.idleSpin = true, e.transfers == 0
		e.spin(context.Background(), nil, enough)
		e.catchingUp, e.idleSpin = false, false
	}
}

// notePolling notes that the application is polling, so that traffic need wake nobody.
func (e *Engine) notePolling() {
	e.appPolled = true
	if e.armed {
		e.disarm()
	}
}

func (e *Engine) disarm() {
	e.armed = false
	for _, r := range e.memoryRails {
		r.parker.Unpark()
	}
	// Bells and pidfds are quiet by themselves.
	if len(e.socketRails) > 0 {
		e.poller.SetArmed(false)
	}
	e.wakeSoon()
}

// arm has traffic wake the background goroutine.
func (e *Engine) arm() {
	e.armed = true
	e.poller.SetArmed(true)
	for _, r := range e.memoryRails {
		r.parker.Park()
	}
	// What came before the parking rang no bell.
	if e.pollAll(false) {
		e.wakeNow()
	}
}

// beforeUnlock runs as a goroutine leaves the engine.
func (e *Engine) beforeUnlock() {
	e.runDeferred()
	switch {
	case e.spinning || e.err != nil:
	case e.watchers > 0 && !e.armed && e.relaying:
		e.wakeSoon()
	case e.watchers > 0 && !e.armed:
		e.arm()
	case e.watchers > 0 && e.tasks.Len() > 0:
		e.wakeNow()
	case e.tasks.Len() > 0:
		e.wakeSoon()
	}
}

// wakeSoon makes sure that the background goroutine runs within a standby period.
func (e *Engine) wakeSoon() {
	if !e.ticking {
		e.ticking = true
		e.alarmBy(e.now() + takeoverDelay)
	}
}

// wakeNow wakes the background goroutine now.
func (e *Engine) wakeNow() {
	e.urgent.Store(true)
	e.ticking = true
	e.alarm = 1
	e.applyAlarm()
}

func (e *Engine) needSweep() {
	if e.sweepAt == 0 {
		e.sweepAt = e.now() + sweepEvery
		e.alarmBy(e.sweepAt)
	}
}

func (e *Engine) alarmBy(t time.Duration) {
	if e.alarm == 0 || t < e.alarm {
		e.alarm = t
		e.applyAlarm()
	}
}

func (e *Engine) applyAlarm() {
	var at time.Time
	if e.alarm != 0 {
		at = e.started.Add(e.alarm)
	}
	e.poller.SetAlarm(at)
}

// sweep does the periodic chores.
func (e *Engine) sweep() {
	for _, r := range e.socketRails {
		r.sweep()
	}
	for _, r := range e.memoryRails {
		r.sweep()
	}
	e.startLazyDials()
}
