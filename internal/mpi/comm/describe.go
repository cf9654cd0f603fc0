package comm

import (
	"maps"
	"slices"

	"github.com/muster-ft/muster/internal/base/reply"
	"github.com/muster-ft/muster/internal/mpi/service"
)

// Describe adds what the communicators wait for to the answer to `muster status`.
func (t *Table) Describe(d *reply.Reply) {
	for _, id := range slices.Sorted(maps.Keys(t.comms)) {
		t.comms[id].describe(d)
	}
}

func (c *Comm) describe(d *reply.Reply) {
	for _, instance := range slices.Sorted(maps.Keys(c.agreements)) {
		d.Waits = append(d.Waits, c.agreements[instance].describe())
	}
	if c.window == nil {
		return
	}
	d.Queued = append(d.Queued, c.window.Queued()...)
	if member, waiting := c.window.Needed(); waiting {
		d.Waits = append(d.Waits, reply.Wait{Kind: reply.Window, Call: "Window", Comm: c.Name(), On: []int{member}, Blocked: true})
	}
}

// calls has the names by which a program knows each purpose.
var calls = map[Purpose]string{
	Agree: "Agree", Shrink: "Shrink", Replace: "Replace", Grow: "Grow", closeJob: "Close", closeBrood: "Close", Spawn: "Spawn",
	ReplaceOrShrink: "resilient", Fork: "resilient", AgreeOnNote: "resilient",
}

func (a *Agreement) describe() reply.Wait {
	c := a.c
	w := reply.Wait{Kind: reply.Agreement, Call: calls[a.purpose], Comm: c.Name(), Blocked: a.signal.Awaited()}
	switch {
	case a.purpose == closeJob:
		w.Kind, w.Comm, w.Blocked = reply.Close, "", true
	case a.recruiting:
		w.Kind = reply.Spare
	}
	for rank, instance := range c.machine(service.Agree).Awaited() {
		if instance == a.instance {
			w.On = append(w.On, c.Member(rank))
		}
	}
	return w
}
