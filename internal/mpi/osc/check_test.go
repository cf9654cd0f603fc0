package osc

import (
	"strings"
	"sync/atomic"
	"testing"
)

func TestCheckFindsEachBrokenInvariant(t *testing.T) {
	for want, spoil := range map[string]func(w *Window, p *peer){
		"were made":           func(_ *Window, p *peer) { p.flushed = 9 },
		"a transfer has":      func(_ *Window, p *peer) { p.lent = true },
		"it is settled":       func(w *Window, p *peer) { w.settled = make([]atomic.Pointer[peer], 1); w.settled[0].Store(p) },
		"would not suspend":   func(w *Window, p *peer) { w.admissions, p.admitted = &Admissions{}, true },
		"its staged one":      func(w *Window, p *peer) { w.staged = &staged{p: p} },
		"will come back":      func(_ *Window, p *peer) { p.spent++ },
		"the limit is":        func(_ *Window, p *peer) { p.spent += 1 << 30; p.unrequested += 1 << 30 },
		"none has been asked": func(_ *Window, p *peer) { p.unrequested = p.returns.Pop() },
		"out of place":        func(_ *Window, p *peer) { p.backlog.first.prev = p.backlog.first },
		"the backlog holds":   func(_ *Window, p *peer) { p.backlog.length++ },
		"the backlogs hold":   func(w *Window, _ *peer) { w.copied++ },
		"is counted with":     func(w *Window, _ *peer) { w.locks.holders[0]++ },
		"lock requests":       func(w *Window, _ *peer) { w.locks.waiting.Init() },
		"exclusive lock is":   func(w *Window, _ *peer) { w.locks.grant(lockEntry{2, 1, Exclusive}) },
		"before the repair":   func(w *Window, _ *peer) { w.locks.deadOwner = 3 },
		"waits for nothing":   func(w *Window, _ *peer) { w.locks.drop(lockID{0, 1}) },
		"must be refused":     func(w *Window, _ *peer) { w.locks.deadOwner, w.locks.mode = 3, Repair },
	} {
		// Rank 0 holds the lock and rank 1 waits for it. One request waits for credit, which is on its way.
		r := &unsent{message: message{id: 1}}
		p := &peer{credit: credit{account: NewAccount(1), spent: requestCost, backlog: backlog{first: r, last: r, length: 1}}}
		p.returns.Push(requestCost)
		w := &Window{peers: map[int]*peer{0: p}, nextID: 1, backlogged: 1}
		w.locks.answer = func(lockEntry, int) {}
		w.locks.request(lockEntry{0, 1, Exclusive})
		w.locks.request(lockEntry{1, 1, Shared})
		before := w.Check(map[*Account]int{})
		spoil(w, p)
		if after := w.Check(map[*Account]int{}); before != nil || after == nil || !strings.Contains(after.Error(), want) {
			t.Errorf("got %v and then %v, want nil and then %q", before, after, want)
		}
	}
}
