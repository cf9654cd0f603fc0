package osc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// The checks here are for tests and the simulator. What they verify holds whenever the engine's lock is free.

// Check returns an invariant of the window that does not hold. It adds the credit that the window has spent
// from each Account to spent, for Account.Check.
func (w *Window) Check(spent map[*Account]int) error {
	requests, copied := 0, 0
	for rank, p := range w.peers {
		if err := cmp.Or(w.checkPeer(p), p.checkCredit(), p.backlog.check()); err != nil {
			return fmt.Errorf("rank %d: %w", rank, err)
		}
		spent[p.account] += p.spent
		requests, copied = requests+p.backlog.length, copied+p.backlog.copied
	}
	switch {
	case requests != w.backlogged || copied != w.copied:
		return fmt.Errorf("the backlogs hold %d requests and %d bytes, and are counted as %d and %d", requests, copied, w.backlogged, w.copied)
	case w.staged != nil && !w.staged.p.busy:
		return fmt.Errorf("rank %d's later requests could overtake its staged one", w.staged.p.rank)
	}
	return w.locks.check()
}

// Check compares the account with what all the windows have spent from it.
func (a *Account) Check(spent int) error {
	if a.spent != spent {
		return fmt.Errorf("the windows have spent %d of their credit, and the account says %d", spent, a.spent)
	}
	return nil
}

func (w *Window) checkPeer(p *peer) error {
	switch {
	case max(p.issued, p.flushed) > w.nextID:
		return fmt.Errorf("request %d is issued and %d flushed, but only %d were made", p.issued, p.flushed, w.nextID)
	case p.lent && !p.busy:
		return errors.New("a transfer has the window's memory, and later requests could overtake it")
	case w.IsSettled(p.rank) && (p.issued > p.flushed || !w.mayAccess(p) || w.context.Failed(p.rank) || cmp.Or(w.beginErr(), w.syncErr()) != nil):
		return errors.New("it is settled, and the general path would not do what the express ones do")
	case p.admitted && (!slices.Contains(w.admitted, p) || !slices.Contains(w.admissions.windows, w)):
		return errors.New("it may update words, and a wide atomic would not suspend it")
	}
	return nil
}

func (c *credit) checkCredit() error {
	// The last request that there was credit for may be the largest, a CompareAndSwap.
	const overdraft = requestCost + 3*maxFetch
	owed := c.unrequested
	for amount := range c.returns.All() {
		owed += amount
	}
	switch {
	case c.spent != owed:
		return fmt.Errorf("%d of the credit is spent, and %d will come back", c.spent, owed)
	case c.spent < 0 || c.spent > max(c.account.limit, ownCredit)+overdraft:
		return fmt.Errorf("%d of the credit is spent, and the limit is %d", c.spent, c.account.limit)
	case c.backlog.first != nil && c.returns.Len() == 0:
		return errors.New("requests wait for credit, and none has been asked for")
	}
	return nil
}

func (b *backlog) check() error {
	length, copied := 0, 0
	var last *unsent
	for r := b.first; r != nil; last, r = r, r.next {
		if r.prev != last || last != nil && last.id >= r.id {
			return fmt.Errorf("request %d is out of place in the backlog", r.id)
		}
		length, copied = length+1, copied+len(r.data)
	}
	if last != b.last || length != b.length || copied != b.copied {
		return fmt.Errorf("the backlog holds %d requests and %d bytes, and is counted as %d and %d", length, copied, b.length, b.copied)
	}
	return nil
}

func (t *lockTable) check() error {
	holders, granted := map[int]int{}, 0
	for id, place := range t.entries {
		if place == nil {
			holders[id.rank]++
			granted++
		}
	}
	for rank, count := range holders {
		if count != t.holders[rank] {
			return fmt.Errorf("rank %d has %d locks, and is counted with %d", rank, count, t.holders[rank])
		}
	}
	switch first := t.waiting.Front(); {
	case len(holders) != len(t.holders) || granted+t.waiting.Len() != len(t.entries):
		return fmt.Errorf("of %d lock requests %d are granted, to %v, and %d wait", len(t.entries), granted, t.holders, t.waiting.Len())
	case granted > 1 && t.mode != Shared:
		return fmt.Errorf("an exclusive lock is held %d times, by %v", granted, t.holders)
	case granted > 0 && t.deadOwner != 0 && t.mode != Repair:
		return fmt.Errorf("the lock is held before the repair that rank %d's death calls for", t.deadOwner-1)
	case first != nil && t.compatible(first.Value.(lockEntry)):
		return errors.New("the first lock request in the queue waits for nothing")
	}
	for waiter := range t.queue() {
		if t.refuses(waiter) {
			return fmt.Errorf("rank %d waits for a lock that it must be refused", waiter.rank)
		}
	}
	return nil
}
