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

// Admissions lists the windows of a member that origins may be updating. All its windows have the same, as
// they may overlap.
type Admissions struct{ windows []*Window }

// admit lets an origin update single words, unless wide atomics are likely to come.
func (w *Window) admit(p *peer) {
	if !p.mayUpdate || w.untilAdmission > 0 || w.staged != nil || w.retrying {
		return
	}
	if !p.admitted {
		if p.admitted, w.admitted = true, append(w.admitted, p); len(w.admitted) == 1 {
			w.admissions.windows = append(w.admissions.windows, w)
		}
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

// suspend reports whether the origins of all windows on some memory are out of it.
func (a *Admissions) suspend(memory []byte) bool {
	quiet := true
	a.windows = slices.DeleteFunc(a.windows, func(w *Window) bool {
		if datatype.Overlap(w.memory, memory) {
			w.untilAdmission = admitAfter
			w.admitted = slices.DeleteFunc(w.admitted, func(p *peer) bool {
				p.admitted = !w.e.Control().Suspend(w.context.Member(p.rank), p.grant)
				return !p.admitted
			})
			quiet = quiet && len(w.admitted) == 0
		}
		return len(w.admitted) == 0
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
		w.admitted = slices.DeleteFunc(w.admitted, func(other *peer) bool { return other == p })
		w.admissions.windows = slices.DeleteFunc(w.admissions.windows, func(other *Window) bool { return len(other.admitted) == 0 })
	}
	p.grant, p.mayUpdate, p.admitted = 0, false, false
}
