package pml

import (
	"slices"

	"github.com/muster-ft/muster/internal/host/nic"
)

// polled is what a full poll visits for the rails in memory: each on its own, unless its link is in a poll set.
type polled struct {
	loneRails []*rail
	pollSets  []pollSet
}

// pollSet stands for the rails whose links share a completion queue.
type pollSet struct {
	nic.PollSet
	rails int
}

func (p *polled) indexOfSet(set nic.PollSet) int {
	return slices.IndexFunc(p.pollSets, func(s pollSet) bool { return s.PollSet == set })
}

// startPolling comes before the start of a rail in memory.
func (e *Engine) startPolling(r *rail) {
	if member := nic.SetMemberOf(r.link); member != nil {
		// A link that cannot join is polled alone, and its Start reports a shortage that lasts.
		if set, err := member.Join(e.poller, r.link.Poll); err == nil {
			if e.indexOfSet(set) < 0 {
				e.pollSets = append(e.pollSets, pollSet{PollSet: set})
			}
			r.pollSet = set
			e.pollSets[e.indexOfSet(set)].rails++
			return
		}
	}
	e.loneRails = append(e.loneRails, r)
}

func (p *polled) stopPolling(r *rail) {
	if r.pollSet == nil {
		p.loneRails = slices.DeleteFunc(p.loneRails, func(other *rail) bool { return other == r })
		return
	}
	i := p.indexOfSet(r.pollSet)
	p.pollSets[i].rails--
	if p.pollSets[i].rails == 0 {
		p.pollSets = slices.Delete(p.pollSets, i, i+1)
	}
	r.pollSet = nil
	nic.SetMemberOf(r.link).Leave()
}

func (p *polled) pollMemory() (progressed bool) {
	for _, r := range p.loneRails {
		progressed = r.link.Poll() || progressed
	}
	for _, set := range p.pollSets {
		progressed = set.Poll() || progressed
	}
	return progressed
}

func (p *polled) parkMemory() {
	for _, r := range p.loneRails {
		r.parker.Park()
	}
	for _, set := range p.pollSets {
		set.Park()
	}
}

func (p *polled) unparkMemory() {
	for _, r := range p.loneRails {
		r.parker.Unpark()
	}
	for _, set := range p.pollSets {
		set.Unpark()
	}
}
