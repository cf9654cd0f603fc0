package comm

import (
	"maps"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/osc"
)

// Forget is MembersChanged for a change that leaves out the forgotten, and has the given number. It then drops what
// is kept of those that no communicator has.
func (t *Table) Forget(forgotten *fault.Forgotten, generation uint64, admitted func() []int) {
	t.replaceClosing(generation, admitted)
	t.control.ForgetMembers(forgotten)
	unneeded := func(member int) bool { return forgotten.Has(member) && !t.Includes(member) }
	maps.DeleteFunc(t.accounts, func(member int, _ *osc.Account) bool { return unneeded(member) })
	maps.DeleteFunc(t.mail, func(at address, _ *pigeonhole) bool { return unneeded(at.from) })
}

// Includes reports whether any communicator has a member.
func (t *Table) Includes(member int) bool {
	for _, c := range t.comms {
		if _, ok := c.RankOf(member); ok {
			return true
		}
	}
	return false
}
