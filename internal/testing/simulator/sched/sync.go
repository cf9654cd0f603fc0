package sched

// Mutex is sync.Mutex.
type Mutex struct {
	held bool
	// BeforeUnlock, if set, is called while the lock is still held.
	BeforeUnlock func()
}

var lastLocked *Mutex

// LockedBy returns the last lock that a call takes, which is how the simulator finds one that is private.
func LockedBy(call func()) *Mutex {
	preemption := world.Preemption
	world.Preemption = 0
	call()
	world.Preemption = preemption
	return lastLocked
}

// Held reports whether some task has the lock.
func (m *Mutex) Held() bool { return m.held }

// Lock is sync.Mutex's.
func (m *Mutex) Lock() {
	if !m.TryLock() {
		Block(func() bool { return !m.held })
		m.held, lastLocked = true, m
	}
}

// TryLock is sync.Mutex's.
func (m *Mutex) TryLock() bool {
	if Preempt(); m.held {
		return false
	}
	m.held, lastLocked = true, m
	return true
}

// Unlock is sync.Mutex's.
func (m *Mutex) Unlock() {
	if !m.held {
		panic("unlock of an unlocked mutex")
	}
	if m.BeforeUnlock != nil && !world.ended {
		m.BeforeUnlock()
	}
	m.held = false
	Preempt()
}

// WaitGroup is sync.WaitGroup.
type WaitGroup struct{ count int }

// Go is sync.WaitGroup's.
func (g *WaitGroup) Go(f func()) {
	g.count++
	Go(func() {
		f()
		g.count--
	})
}

// Wait is sync.WaitGroup's.
func (g *WaitGroup) Wait() { Block(func() bool { return g.count == 0 }) }

// Once is sync.Once.
type Once struct{ begun, done bool }

// Do is sync.Once's.
func (o *Once) Do(f func()) {
	if o.begun {
		Block(func() bool { return o.done })
		return
	}
	o.begun = true
	f()
	o.done = true
}

// OnceValue is sync.OnceValue, with a value for each process.
func OnceValue[T any](f func() T) func() T {
	var result struct {
		Once
		value T
	}
	return func() T {
		own := Local(&result)
		own.Do(func() { own.value = f() })
		return own.value
	}
}

// Pool is a sync.Pool that the garbage collector never empties.
type Pool struct {
	New  func() any
	kept []any
}

// Get is sync.Pool's.
func (p *Pool) Get() (x any) {
	if last := len(p.kept) - 1; last >= 0 {
		x, p.kept = p.kept[last], p.kept[:last]
	} else if p.New != nil {
		x = p.New()
	}
	return x
}

// Put is sync.Pool's.
func (p *Pool) Put(x any) { p.kept = append(p.kept, x) }
