package pml

import (
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

// ForgetMembers drops what is kept of the forgotten, who stay failed. One that an open context has, or that may
// still write here, is left for a later call.
func (e control) ForgetMembers(forgotten *fault.Forgotten) {
	var concerned []int
	shared := map[int]bool{}
	for _, c := range e.contexts {
		for _, member := range c.members {
			if forgotten.Has(member) {
				concerned, shared[member] = append(concerned, member), true
			}
		}
	}
	for _, p := range e.peers[e.cfg.Size:] {
		if forgotten.Has(p.id) {
			concerned = append(concerned, p.id)
		}
	}
	// This changes nothing unless the member joined too late to hear the verdict itself.
	for _, member := range concerned {
		e.convict(fault.Verdict{Member: member, Cause: fault.ForgottenCause}, fault.Recorded)
	}
	e.forgotten.Store(forgotten)
	unneeded := func(p *peer) bool {
		return p != nil && forgotten.Has(p.id) && !shared[p.id] && p.sealed && len(p.offers)+len(p.sends) == 0
	}
	for _, p := range e.failed {
		if unneeded(p) {
			delete(e.spares, p.id)
			e.causes.Delete(p.id)
		}
	}
	e.peers, e.failed = slices.DeleteFunc(e.peers, unneeded), slices.DeleteFunc(e.failed, unneeded)
}

func (e *Engine) isForgotten(member int) bool { return e.forgotten.Load().Has(member) }

// recall makes a new peer stand for a forgotten member, until the next ForgetMembers.
func (p *peer) recall() {
	p.cause, p.failedAt = fault.ForgottenCause, time.Now()
	p.e.failed = append(p.e.failed, p)
	p.disconnect()
}

// recallAmong sees to it that the forgotten among some members are in the list of the failed.
func (e *Engine) recallAmong(members []int) {
	forgotten := e.forgotten.Load()
	for i := 0; forgotten != nil && i < len(members); i++ {
		if forgotten.Has(members[i]) {
			e.peer(members[i])
		}
	}
}

// failures counts the members that are known to have failed.
func (e *Engine) failures() int {
	count := e.forgotten.Load().Count()
	for _, p := range e.failed {
		if !e.isForgotten(p.id) {
			count++
		}
	}
	return count
}
