package idle

import "time"

const (
	// TakeoverDelay is how soon the background goroutine takes over from an application that stops polling.
	TakeoverDelay = time.Millisecond
	// Each turn of that goroutine costs the application a context switch. So the delay grows by a step for every
	// turnsPerStep turns that find the application polling.
	maxBackoffSteps, turnsPerStep = 7, 4
	// SweepEvery is the period of delayed acknowledgements, stall checks and lazy dials, while any is due.
	SweepEvery = 20 * time.Millisecond
	// maxMisses is about how many periods the background goroutine leaves a busy lock alone.
	maxMisses = 8
)

// Alarm returns when the background goroutine should next wake, or zero for never.
func (p *Policy) Alarm() time.Duration { return p.alarm }

func (p *Policy) alarmBy(t time.Duration) (moved bool) {
	moved = p.alarm == 0 || t < p.alarm
	if moved {
		p.alarm = t
	}
	return moved
}

// WakesSoon reports that there is no need to call WakeSoon, or to read the clock for it.
func (p *Policy) WakesSoon() bool { return p.alarmIsSoon }

// WakeSoon asks for a turn within TakeoverDelay, and reports whether the Alarm has moved.
func (p *Policy) WakeSoon(now time.Duration) (moved bool) {
	p.alarmIsSoon = true
	return p.alarmBy(now + TakeoverDelay)
}

// WakeNow moves the Alarm into the past.
func (p *Policy) WakeNow() { p.alarm, p.alarmIsSoon = 1, true }

// Hurry ends the backoff, and reports that there was one, so that the caller should call WakeSoon.
func (p *Policy) Hurry() (backedOff bool) {
	p.standbyTurns = 0
	backedOff = p.backoffSteps.Load() > 0
	if backedOff {
		p.backoffSteps.Store(0)
	}
	return backedOff
}

// SweepScheduled reports that a sweep will come.
func (p *Policy) SweepScheduled() bool { return p.sweepAt != 0 }

// ScheduleSweep is for when none is scheduled. It reports whether the Alarm has moved.
func (p *Policy) ScheduleSweep(now time.Duration) (moved bool) {
	p.sweepAt = now + SweepEvery
	return p.alarmBy(p.sweepAt)
}

// TakeSweep reports whether a sweep is due, in which case it is no longer scheduled.
func (p *Policy) TakeSweep(now time.Duration) (due bool) {
	due = p.sweepAt != 0 && now >= p.sweepAt
	if due {
		p.sweepAt = 0
	}
	return due
}

// EndTurn ends a turn of the background goroutine, and sets the Alarm anew. It reports whether to arm the rails,
// or else to go on standing by because the application is polling.
func (p *Policy) EndTurn(now time.Duration) (arm bool) {
	p.relaying, p.turns = p.turns >= relayTurns, 0
	standBy := p.IsSpinning() || p.appPolled && p.state == Standby && (p.Watchers == 0 || p.relaying)
	p.appPolled = false
	p.standbyTurns++
	if !standBy {
		p.standbyTurns = 0
	}
	steps := min(maxBackoffSteps, p.standbyTurns/turnsPerStep)
	p.backoffSteps.Store(steps)
	if standBy {
		p.alarm, p.alarmIsSoon = now+time.Duration(1+steps)*TakeoverDelay, steps == 0
	} else {
		p.alarm, p.alarmIsSoon = p.sweepAt, false
	}
	return !standBy
}

// LockBusy is for the background goroutine, when it has woken and the lock is taken. It counts the miss, and says
// how long to sleep before the next try, or zero if it is time to wait for the lock.
func (p *Policy) LockBusy(misses *int64) time.Duration {
	steps := p.backoffSteps.Load()
	*misses += 1 + steps
	if *misses >= maxMisses+2*steps {
		return 0
	}
	return time.Duration(1+steps) * TakeoverDelay
}
