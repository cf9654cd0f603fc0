package launch

import "time"

// clock runs the supervisor's delays, and stands still while the job is suspended. It belongs to the loop.
type clock struct {
	post     func(func())
	alarms   map[*alarm]bool
	pausedAt time.Time
}

type alarm struct {
	due   time.Time
	timer *time.Timer
}

func (c *clock) after(delay time.Duration, work func()) {
	a := &alarm{due: time.Now().Add(delay)}
	if c.paused() {
		a.due = c.pausedAt.Add(delay)
	}
	c.alarms[a] = true
	a.timer = time.AfterFunc(delay, func() {
		c.post(func() {
			if c.alarms[a] && !c.paused() && !time.Now().Before(a.due) {
				delete(c.alarms, a)
				work()
			}
		})
	})
}

func (c *clock) paused() bool { return !c.pausedAt.IsZero() }

func (c *clock) pause() {
	if !c.paused() {
		c.pausedAt = time.Now()
	}
}

func (c *clock) resume() {
	if !c.paused() {
		return
	}
	for a := range c.alarms {
		a.due = a.due.Add(time.Since(c.pausedAt))
		a.timer.Reset(time.Until(a.due))
	}
	c.pausedAt = time.Time{}
}

func (c *clock) stop() {
	for a := range c.alarms {
		a.timer.Stop()
	}
}
