package comm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/internal/mpi/osc"
)

// Check returns an invariant of the communicators, their windows or the held traffic that does not hold. It is
// for tests and the simulator. All hold whenever the engine's lock is free.
func (t *Table) Check() error {
	spent := map[*osc.Account]int{}
	for id, c := range t.comms {
		err := cmp.Or(c.checkState(id), c.checkAgreements())
		if err == nil && c.window != nil {
			err = c.window.Check(spent)
		}
		if err != nil {
			return fmt.Errorf("communicator %#x: %w", id, err)
		}
	}
	for member, account := range t.accounts {
		if err := account.Check(spent[account]); err != nil {
			return fmt.Errorf("member %d: %w", member, err)
		}
	}
	return t.checkHeld()
}

func (c *Comm) checkState(id uint64) error {
	switch {
	case c.ID() != id:
		return fmt.Errorf("its context is %#x", c.ID())
	case c.retired:
		return errors.New("it has retired, and is still kept")
	case c.retiring != (c.idle && len(c.agreements) == 0):
		return fmt.Errorf("retiring is %v, with idle %v and %d agreements", c.retiring, c.idle, len(c.agreements))
	case c.family.isRevoked() && !c.Revoked():
		return errors.New("its family is revoked, and it is not")
	case slices.Contains(c.absent, c.Rank()):
		return errors.New("this rank is absent from it")
	case len(c.absent) > 0 && !c.retiring && !c.Revoked():
		return fmt.Errorf("ranks %v lack it, and it is not revoked", c.absent)
	}
	for child := range c.children {
		if c.table.comms[child.ID()] != child {
			return fmt.Errorf("it keeps its child %#x, which has retired", child.ID())
		}
	}
	return nil
}

func (c *Comm) checkAgreements() error {
	if len(c.decided) > 0 {
		return fmt.Errorf("%d decisions have not been applied", len(c.decided))
	}
	for instance, a := range c.agreements {
		if a.done || a.instance != instance {
			return fmt.Errorf("agreement %d is kept as %d, with done %v", a.instance, instance, a.done)
		}
		for _, id := range a.making {
			if c.table.underWay[id] == 0 {
				return fmt.Errorf("agreement %d may make %#x, whose traffic would be dropped", instance, id)
			}
		}
	}
	return nil
}

func (t *Table) checkHeld() error {
	for id, calls := range t.underWay {
		if calls <= 0 {
			return fmt.Errorf("%d calls are making context %#x", calls, id)
		}
	}
	for id := range t.held {
		switch {
		case t.comms[id] != nil:
			return fmt.Errorf("traffic is held for context %#x, which is open", id)
		case isClosing(id) && id >= t.closingID():
		case t.underWay[id] == 0 && !t.host.MayBeOffered(id):
			return fmt.Errorf("traffic is held for context %#x, which will never open", id)
		}
	}
	return nil
}
