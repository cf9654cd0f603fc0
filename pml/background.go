package pml

import (
	"context"
	"time"
)

const (
	// standby is how soon the background goroutine takes over from an application that stops polling.
	// Until then peers need not make a system call to wake this rank.
	standby = time.Millisecond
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
			periods := 1 + e.leisure.Load()
			if misses += periods; misses < maxMisses+2*(periods-1) && !e.urgent.Load() {
				e.poller.SetAlarm(time.Now().Add(time.Duration(periods) * standby))
				continue
			}
			e.contend()
		}
		misses = 0
		running := e.serve()
		e.mu.Unlock()
		if !running {
			return
		}
	}
}

// serve is one turn of the background goroutine. It returns false when the engine has ended.
func (e *Engine) serve() bool {
	e.urgent.Store(false)
	e.Flush()
	wakes := e.wakes
	if e.pollAll(true) && !e.attended {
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
	standingBy := e.spinning || e.attended && !e.armed && (e.watchers == 0 || e.relaying)
	if standingBy {
		e.standBy()
	}
	e.attended = false
	e.applyAlarm()
	if !standingBy {
		e.attendedTurns = 0
		e.leisure.Store(0)
		e.arm()
	}
	return e.err == nil
}

// standBy sets the time of the next look. Sockets need their acknowledgements on time.
func (e *Engine) standBy() {
	if e.attendedTurns++; len(e.socketRails) > 0 {
		e.attendedTurns = 0
	}
	leisure := min(maxLeisure, e.attendedTurns/turnsPerLeisure)
	e.leisure.Store(leisure)
	e.alarm, e.ticking = e.now()+time.Duration(1+leisure)*standby, leisure == 0
}

// Hurry says that the application has begun something that is meant to go on without it.
func (e *Engine) Hurry() {
	if e.attendedTurns = 0; e.leisure.Load() > 0 {
		e.leisure.Store(0)
		e.tick()
	}
}

// catchUp works until the rails are quiet, the application takes over, or a standby period is up.
func (e *Engine) catchUp(wakes uint64) {
	for until := e.now() + standby; !e.attended && e.wakes == wakes && e.now() < until && e.pollAll(len(e.socketRails) > 0); {
		if e.contenders.Load() > 0 {
			e.giveWay()
		}
	}
	// While the application only waits, its core is free. Sleeping between the chunks of a message, or
	// between the requests to a window, would cost more than they do.
	until := e.now() + sweepEvery
	enough := func() bool { return e.wakes != wakes || e.watchers == 0 || e.now() > until }
	if !e.spinning && e.err == nil && !enough() {
		e.catchingUp, e.lingering = true, e.transfers == 0
		e.spin(context.Background(), nil, enough)
		e.catchingUp, e.lingering = false, false
	}
}

// attend notes that the application is polling, so that traffic need wake nobody.
func (e *Engine) attend() {
	e.attended = true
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
	e.tick()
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
		e.kick()
	}
}

// handOver runs as a goroutine leaves the engine.
func (e *Engine) handOver() {
	e.settle()
	switch {
	case e.spinning || e.err != nil:
	case e.watchers > 0 && !e.armed && e.relaying:
		e.tick()
	case e.watchers > 0 && !e.armed:
		e.arm()
	case e.watchers > 0 && e.tasks.Len() > 0:
		e.kick()
	case e.tasks.Len() > 0:
		e.tick()
	}
}

// tick makes sure that the background goroutine runs within a standby period.
func (e *Engine) tick() {
	if !e.ticking {
		e.ticking = true
		e.alarmBy(e.now() + standby)
	}
}

// kick wakes the background goroutine now.
func (e *Engine) kick() {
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
	e.dialWanted()
}
