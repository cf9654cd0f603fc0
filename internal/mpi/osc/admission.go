package osc

import (
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// An origin that maps a window updates single words with its own processor, and so does the target for the
// other origins. No instruction is atomic for anything wider. So before the target applies a wide atomic, it
// suspends the origins and waits for those that are in the middle of an update. They go on by message until
// they are admitted again, which takes a run of atomics on single words.

const (
	// admitAfter is the length of that run. It keeps a mix of both kinds from paying for a suspension each time.
	admitAfter = 16
	// suspendTries outlasts the update of an origin that is running.
	suspendTries = 128
)

// Admissions lists the origins that may be updating a member's memory. All its windows have the same, as
// they may overlap.
type Admissions struct{ list []admission }

type admission struct {
	w *Window
	p *peer
}

// admit lets an origin update single words, unless wide atomics are likely to come.
func (w *Window) admit(p *peer) {
	if !p.mayUpdate || w.untilAdmission > 0 || w.staged != nil || w.retrying {
		return
	}
	if !p.admitted {
		p.admitted = true
		w.admissions.list = append(w.admissions.list, admission{w, p})
	}
	w.e.Control().Admit(w.context.Member(p.rank), p.grant)
}

// noteWord follows an atomic on one word that came by message.
func (w *Window) noteWord(p *peer) {
	w.untilAdmission = max(0, w.untilAdmission-1)
	w.admit(p)
}

// excludeOrigins reports whether no origin can update some of the window's memory, for as long as the engine's
// lock is held. If one can, the window's requests are tried again soon.
func (w *Window) excludeOrigins(memory []byte) bool {
	w.untilAdmission = admitAfter
	for range suspendTries {
		if w.admissions.suspend(memory) {
			return true
		}
	}
	if !w.retrying {
		// Nothing announces the end of an update.
		w.retrying = true
		time.AfterFunc(time.Millisecond, w.retry)
	}
	return false
}

func (a *Admissions) suspend(memory []byte) bool {
	quiet := true
	a.list = slices.DeleteFunc(a.list, func(origin admission) bool {
		w, p := origin.w, origin.p
		if !datatype.Overlap(w.memory, memory) {
			return false
		}
		w.untilAdmission = admitAfter
		p.admitted = !w.e.Control().Suspend(w.context.Member(p.rank), p.grant)
		quiet = quiet && !p.admitted
		return !p.admitted
	})
	return quiet
}

func (w *Window) retry() {
	w.e.Lock()
	defer w.e.Unlock()
	w.retrying = false
	if s := w.staged; s != nil && s.paused {
		s.apply()
	}
	for _, p := range w.peers {
		w.serve(p)
	}
	w.ConvictDepartedHolders()
}

// dismiss forgets an origin that can no longer reach the memory.
func (w *Window) dismiss(p *peer) {
	if p.admitted {
		w.admissions.list = slices.DeleteFunc(w.admissions.list, func(origin admission) bool { return origin.p == p })
	}
	p.grant, p.mayUpdate, p.admitted = 0, false, false
}
