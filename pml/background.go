package pml

import (
	"context"
	"time"

	"github.com/muster-ft/muster/pml/internal/idle"
)

// background makes progress while the application does not.
func (e *Engine) background() {
	for misses := int64(0); ; {
		e.poller.Sleep()
		if !e.mu.TryLock() {
			sleep := e.idle.LockBusy(&misses)
			if sleep > 0 && !e.urgent.Load() {
				e.poller.SetAlarm(time.Now().Add(sleep))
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
	progressed := e.pollAll(true)
	if progressed && !e.idle.AppPolled() {
		e.catchUp(wakes)
	}
	due := e.idle.TakeSweep(e.now())
	if due {
		e.sweep()
	}
	e.Flush()
	if e.err != nil {
		return false
	}
	arm := e.idle.EndTurn(e.now())
	e.applyAlarm()
	if arm {
		e.arm()
	}
	return e.err == nil
}

// Hurry asks for prompt background progress, because the application has begun an operation that should go on
// while it computes.
func (e *Engine) Hurry() {
	backedOff := e.idle.Hurry()
	if backedOff {
		e.wakeSoon()
	}
}

// catchUp polls until the rails are quiet, a waiter is woken, the application takes over, or a takeover delay is
// up.
func (e *Engine) catchUp(wakes uint64) {
	for until := e.now() + idle.TakeoverDelay; !e.idle.AppPolled() && e.wakes == wakes && e.now() < until && e.pollAll(len(e.socketRails) > 0); {
		if e.contenders.Load() > 0 {
			e.yieldLock()
		}
	}
	// While the application only waits, its core is free. Sleeping between the chunks of a message, or
	// between the requests to a window, would cost more than they do.
	until := e.now() + idle.SweepEvery
	enough := func() bool { return e.wakes != wakes || e.idle.Watchers == 0 || e.now() > until }
	if !e.idle.IsSpinning() && e.err == nil && !enough() {
		e.notePolling()
		e.idle.BeginBackgroundSpin(e.transfers > 0)
		e.spin(context.Background(), focus{}, enough)
		e.idle.EndSpin()
	}
}

// notePolling notes that the application is polling, so that traffic need wake nobody.
func (e *Engine) notePolling() {
	e.idle.NotePolling()
	if e.idle.HasOffered() {
		e.idle.NoteFollowing(e.now())
	}
	if e.idle.IsArmed() {
		e.disarm()
	}
}

func (e *Engine) disarm() {
	e.idle.Disarm()
	e.unparkMemory()
	// An unparked link gets no doorbell, and a pidfd fires only at a death, so only sockets need this system call.
	if len(e.socketRails) > 0 {
		e.poller.SetArmed(false)
	}
	e.wakeSoon()
}

// arm has traffic wake the background goroutine.
func (e *Engine) arm() {
	e.idle.Arm()
	e.poller.SetArmed(true)
	e.parkMemory()
	// What arrived before the links were parked rang no doorbell.
	if e.pollAll(false) {
		e.wakeNow()
	}
}

// beforeUnlock sees to it that progress goes on after a goroutine has left the engine.
func (e *Engine) beforeUnlock() {
	e.runDeferred()
	if e.err != nil {
		return
	}
	switch e.idle.Leave(e.tasks.Len() > 0) {
	case idle.ArmRails:
		e.arm()
	case idle.Soon:
		e.wakeSoon()
	case idle.Now:
		e.wakeNow()
	case idle.Nothing:
	}
}

// wakeSoon makes sure that the background goroutine runs within idle.TakeoverDelay.
func (e *Engine) wakeSoon() {
	if !e.idle.WakesSoon() {
		e.moveAlarm(e.idle.WakeSoon)
	}
}

// wakeNow wakes the background goroutine now.
func (e *Engine) wakeNow() {
	e.urgent.Store(true)
	e.idle.WakeNow()
	e.applyAlarm()
}

func (e *Engine) needSweep() {
	if !e.idle.SweepScheduled() {
		e.moveAlarm(e.idle.ScheduleSweep)
	}
}

// moveAlarm reads the clock for a change of the policy's alarm, and passes that on to the timer.
func (e *Engine) moveAlarm(change func(now time.Duration) (moved bool)) {
	moved := change(e.now())
	if moved {
		e.applyAlarm()
	}
}

func (e *Engine) applyAlarm() {
	var at time.Time
	if alarm := e.idle.Alarm(); alarm != 0 {
		at = e.started.Add(alarm)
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
	e.evictIdle()
}
