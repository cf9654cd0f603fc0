package comm

import (
	"maps"
	"slices"

	"github.com/muster-ft/muster/internal/base/reply"
)

// describe answers `muster status`. The caller holds no lock.
func (n *Node) describe() []byte {
	if !n.joined.Load() {
		// The engine may not exist yet.
		joining := reply.Reply{Waits: []reply.Wait{{Kind: reply.Join, Call: "Init", Blocked: true}}}
		return joining.Encode()
	}
	n.Engine.Lock()
	d := n.control.Describe()
	for _, id := range slices.Sorted(maps.Keys(n.comms)) {
		n.comms[id].describe(&d)
	}
	if len(n.unflushed) > 0 {
		d.Waits = append(d.Waits, reply.Wait{Kind: reply.Close, Call: "Close", On: slices.Collect(maps.Keys(n.unflushed)), Blocked: true})
	}
	n.Engine.Unlock()
	return d.Encode()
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
	Agree: "Agree", Shrink: "Shrink", Replace: "Replace", Grow: "Grow", closeJob: "Close",
	ReplaceOrShrink: "resilient", Fork: "resilient", AgreeOnNote: "resilient",
}

func (a *Agreement) describe() reply.Wait {
	c := a.c
	w := reply.Wait{Kind: reply.Agreement, Call: calls[a.purpose], Comm: c.Name(), Blocked: a.signal.Awaited()}
	switch {
	case a.purpose == closeJob:
		w.Kind, w.Comm, w.Blocked = reply.Close, "", true
	case a.recruitment != nil && a.recruitment.agreed:
		w.Kind = reply.Spare
	}
	for rank, instance := range c.machine(serviceAgree).Awaited() {
		if instance == a.instance {
			w.On = append(w.On, c.Member(rank))
		}
	}
	return w
}
