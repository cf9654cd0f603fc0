package pml

import (
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/wiring"
)

// control is an Engine as a wiring.Control. Most of its methods stand beside the state that they use.
type control struct{ *Engine }

// Control returns the operations by which Muster's own layers make the engine a member of a job. It needs no lock.
func (e *Engine) Control() wiring.Control { return control{e} }

// ConnectLazy connects to a member soon, and keeps the links from being evicted.
func (e control) ConnectLazy(member int) {
	e.peer(member).pinned = true
	e.connectLazy(member)
}

// Convict applies a verdict.
func (e control) Convict(v fault.Verdict, source fault.Source) { e.convict(v, source) }

// Failed reports whether a member is known to have failed.
func (e control) Failed(member int) bool { return e.hasFailed(member) }

// EndSoon is End for a link, which is called in the middle of the engine's work. The engine ends
// before its lock is next released.
func (e control) EndSoon(cause error) { e.later(func() { e.End(cause) }) }
