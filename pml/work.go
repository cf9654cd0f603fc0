package pml

// What follows is wiring.Work.

// pieces is a task of the layers above.
type pieces func() bool

func (p pieces) step() bool { return p() }

// InPieces makes piece a task.
func (e control) InPieces(piece func() bool) {
	e.schedule(pieces(piece))
	if !e.idle.IsSpinning() && e.err == nil {
		e.wakeSoon()
	}
}

// Aside runs work without the lock, and then with it.
func (e control) Aside(work, then func()) {
	// Counting as a contender makes a spinning goroutine yield its thread, so work starts without waiting for
	// another thread to wake.
	e.contenders.Add(1)
	go func() {
		e.contenders.Add(-1)
		defer func() {
			e.Lock()
			defer e.Unlock()
			then()
		}()
		work()
	}()
}

// Oversubscribed implements wiring.Work.
func (e control) Oversubscribed() bool { return e.idle.Oversubscribed() }
