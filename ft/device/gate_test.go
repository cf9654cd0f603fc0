package device_test

import (
	"cmp"
	"reflect"
	"runtime"
	"slices"
	"sync"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
)

// A gate stands before any driver. It can hold copies back, so that the driver sees them only later, and make
// calls fail.
type gate struct {
	driver

	mu      sync.Mutex
	holding bool
	held    []step
	events  map[accel.Event]accel.Event // to the driver's, which is zero while it is held back
	last    accel.Event
	errors  map[fakedevice.Call]error
	broken  error
	mapped  map[accel.Allocation]bool
	counts  counts
}

type counts struct{ marks, reductions, refusals, mappings int }

// step is a call on the driver's stream, with the memory that it uses.
type step struct {
	start  func() error
	places []accel.Place
}

func newGate(d driver) *gate {
	return &gate{
		driver: d, events: map[accel.Event]accel.Event{}, errors: map[fakedevice.Call]error{},
		mapped: map[accel.Allocation]bool{},
	}
}

// front has the gate's methods, and those optional ones that its driver has.
func (g *gate) front() accel.Driver {
	reducer, reduces := g.driver.(accel.Reducer)
	sharer, shares := g.driver.(accel.Sharer)
	r, s := gatedReducer{reducer, g}, gatedSharer{sharer, g}
	switch {
	case reduces && shares:
		return struct {
			*gate
			gatedReducer
			gatedSharer
		}{g, r, s}
	case reduces:
		return struct {
			*gate
			gatedReducer
		}{g, r}
	case shares:
		return struct {
			*gate
			gatedSharer
		}{g, s}
	}
	return g
}

func (g *gate) lock() (unlock func()) {
	g.mu.Lock()
	return g.mu.Unlock
}

func (g *gate) hold() {
	defer g.lock()()
	g.holding = true
}

func (g *gate) release() (err error) {
	defer g.lock()()
	for _, s := range g.held {
		err = cmp.Or(err, s.start())
	}
	g.holding, g.held = false, nil
	return err
}

// holds reports whether a copy that uses an allocation is being held back.
func (g *gate) holds(a accel.Allocation) bool {
	defer g.lock()()
	return slices.ContainsFunc(g.held, func(s step) bool {
		return slices.ContainsFunc(s.places, func(p accel.Place) bool { return p.Allocation == a })
	})
}

func (g *gate) count() counts {
	defer g.lock()()
	g.counts.mappings = len(g.mapped)
	return g.counts
}

// inject makes a call return err, or work again if that is nil.
func (g *gate) inject(call fakedevice.Call, err error) {
	defer g.lock()()
	g.errors[call] = err
}

func (g *gate) refusal(call fakedevice.Call) error {
	defer g.lock()()
	err := g.errors[call]
	if err != nil {
		g.counts.refusals++
	}
	// A device whose events have failed copies no more, and this one cannot be stopped.
	if err != nil && g.broken == nil && (call == fakedevice.Record || call == fakedevice.Query) {
		g.broken = err
		g.drain()
	}
	return err
}

func (g *gate) drain() {
	e, err := g.driver.Record()
	for fired := false; err == nil && !fired; runtime.Gosched() {
		fired, err = g.driver.Query(e)
	}
	if err != nil {
		panic(err)
	}
	g.driver.Release(e)
}

func (g *gate) pass(call fakedevice.Call, start func() error, places ...accel.Place) error {
	err := g.refusal(call)
	defer g.lock()()
	if err = cmp.Or(err, g.broken); err != nil {
		return err
	} else if !g.holding {
		return start()
	}
	g.held = append(g.held, step{start, places})
	return nil
}

func (g *gate) Copy(r accel.Rect) error {
	return g.pass(fakedevice.Copy, func() error { return g.driver.Copy(r) }, r.To, r.From)
}

func (g *gate) newEvent(inner accel.Event) accel.Event {
	defer g.lock()()
	g.last++
	g.events[g.last] = inner
	return g.last
}

func (g *gate) Record() (accel.Event, error) {
	e := g.newEvent(0)
	err := g.pass(fakedevice.Record, func() (err error) {
		g.events[e], err = g.driver.Record()
		return err
	})
	if err != nil {
		return 0, err
	}
	return e, nil
}

func (g *gate) Mark(s accel.Stream) (accel.Event, error) {
	if err := g.refusal(fakedevice.Mark); err != nil {
		return 0, err
	}
	e, err := g.driver.Mark(s)
	if e != 0 {
		e = g.newEvent(e)
	}
	defer g.lock()()
	g.counts.marks++
	return e, err
}

func (g *gate) inner(e accel.Event) accel.Event {
	defer g.lock()()
	return g.events[e]
}

func (g *gate) Query(e accel.Event) (bool, error) {
	if err := g.refusal(fakedevice.Query); err != nil || g.inner(e) == 0 {
		return false, err
	}
	return g.driver.Query(g.inner(e))
}

func (g *gate) Release(e accel.Event) {
	if g.inner(e) == 0 {
		panic("the event of a held copy was released")
	}
	g.driver.Release(g.inner(e))
	defer g.lock()()
	delete(g.events, e)
}

func (g *gate) Alloc(size int) (accel.Allocation, error) {
	if err := g.refusal(fakedevice.Alloc); err != nil {
		return accel.Allocation{}, err
	}
	return g.driver.Alloc(size)
}

func (g *gate) Free(a accel.Allocation) {
	if g.holds(a) {
		panic("the memory of a held copy was freed")
	}
	unlock := g.lock()
	delete(g.mapped, a)
	unlock()
	g.driver.Free(a)
}

type gatedReducer struct {
	accel.Reducer
	g *gate
}

func (r gatedReducer) Reduce(op datatype.Op, scalar reflect.Kind, out, low, high accel.Place, size int) error {
	return r.g.pass(fakedevice.Copy, func() error {
		r.g.counts.reductions++
		return r.Reducer.Reduce(op, scalar, out, low, high, size)
	}, out, low, high)
}

type gatedSharer struct {
	accel.Sharer
	g *gate
}

func (s gatedSharer) Import(fd, size int) (accel.Allocation, error) {
	if err := s.g.refusal(fakedevice.Import); err != nil {
		return accel.Allocation{}, err
	}
	a, err := s.Sharer.Import(fd, size)
	if err == nil {
		defer s.g.lock()()
		s.g.mapped[a] = true
	}
	return a, err
}
