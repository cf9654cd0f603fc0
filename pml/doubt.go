package pml

// sourceWatch tells the layer above which sources are waited for, in a context that some members may have failed
// to create.
type sourceWatch struct {
	e        *Engine
	awaited  func(source int)
	reported map[int]bool
}

// Doubt has awaited called, outside any poll, once for each source that somebody waits for in an open
// context, now or later. It may be AnySource.
func (e control) Doubt(id uint64, awaited func(source int)) {
	c := e.contexts[id]
	if c == nil || c.sourceWatch != nil {
		return
	}
	c.sourceWatch = &sourceWatch{e: c.e, awaited: awaited, reported: map[int]bool{}}
	for r := range c.requests() {
		if r.state == posted && r.hasWaiter() {
			c.sourceWatch.note(r.Rank)
		}
	}
	e.Fire(&c.changed) // probes, and waits for any of several requests, look again
	e.Fire(&e.departures)
}

func (d *sourceWatch) note(source int) {
	if !d.reported[source] {
		d.reported[source] = true
		d.e.later(func() { d.awaited(source) })
	}
}
