package pml

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/reply"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/match"
)

// Describe reports the unfinished requests and probes, and the rails. It changes nothing.
func (e control) Describe() reply.Reply {
	var d reply.Reply
	for _, id := range slices.Sorted(maps.Keys(e.contexts)) {
		d.Waits = append(d.Waits, e.contexts[id].waits()...)
	}
	for _, t := range e.counters.rails {
		if t.transport != "self" {
			d.Rails = append(d.Rails, reply.Rail{Transport: t.transport, Name: t.rail, Links: e.linksOn(t), Failovers: t.failovers})
		}
	}
	for _, p := range e.peers {
		if p != nil && !p.gone() && p.reach != fault.Linked {
			d.Unreached = append(d.Unreached, p.id)
		}
	}
	return d
}

func (c *Context) waits() []reply.Wait {
	var waits, collectives []reply.Wait
	partners := map[int][]int{} // by the collective's tag
	for _, r := range slices.Backward(slices.Collect(c.requests())) {
		blocked := r.waiting > 0 || r.signal.Awaited()
		switch {
		case r.state == orchestrated:
			collectives = append(collectives, reply.Wait{Kind: reply.Collective, Call: r.Name, Comm: c.Name(), Blocked: blocked})
		case r.Space == p2p.Collective:
			partners[r.Tag] = append(partners[r.Tag], c.members[r.Rank])
		case r.state == posted && r.bufferless != nil:
			waits = append(waits, c.waitFor(reply.Probe, r.Name, key(r.Rank, r.Tag), blocked))
		case r.state == posted || r.state == receiving || r.state == filling || r.staging != nil && r.staging.receives:
			waits = append(waits, c.waitFor(reply.Receive, r.Name, key(r.Rank, r.Tag), blocked))
		default:
			waits = append(waits, c.waitFor(reply.Send, r.Name, key(r.Rank, r.Tag), blocked))
		}
	}
	// Every collective that is running has a message under way, and their tags rise with their age.
	age := func(tag int) uint32 { return (uint32(tag) - c.nextCollective) & p2p.MaxTag }
	tags := slices.SortedFunc(maps.Keys(partners), func(a, b int) int { return cmp.Compare(age(a), age(b)) })
	for i := range min(len(tags), len(collectives)) {
		collectives[i].On = partners[tags[i]]
	}
	for p := range c.probes.All() {
		waits = append(waits, c.waitFor(reply.Probe, "Probe", p.entry.Key, true))
	}
	return append(collectives, waits...)
}

func (c *Context) waitFor(kind reply.Kind, call string, pattern match.Key, blocked bool) reply.Wait {
	w := reply.Wait{Kind: kind, Call: cmp.Or(call, string(kind)), Comm: c.Name(), Any: pattern.Source == match.Any, Blocked: blocked}
	if !w.Any {
		w.On = []int{c.members[pattern.Source]}
	}
	if pattern.Tag != match.Any {
		w.Tag = new(int(pattern.Tag))
	}
	return w
}
