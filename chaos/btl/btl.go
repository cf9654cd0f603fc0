// Package btl injects faults into a rank's byte transfer layer: rails that reset, fall silent or
// crawl, accepts that are slow, and gets and puts that fail.
//
//	var faults btl.Faults
//	job, err := ft.Init(ctx, faults.Option())
//	...
//	faults.Cut("eth1")
//
// A rail has the name that its metrics give it, and the empty name stands for all. Shared memory
// cannot lose what it has accepted, so Reset and Cut leave its links alone.
package btl

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/transport"
)

// Faults controls the transports of one rank. The zero value injects nothing. It is safe for
// concurrent use, and must not be copied.
type Faults struct {
	mu          sync.Mutex
	links       map[*link]struct{}
	cut         map[string]bool
	rates       map[string]int
	acceptDelay time.Duration
	intercept   func(Access) (int, error)
	// silent are links that were closed while cut. The peer may not hear of that before the repair.
	silent []*link
}

// Access is one get or put.
type Access struct {
	_ [0]func() // not comparable, so that a field of any type can be added

	Put bool
	// Offset is from the start of the message.
	Offset, Length int
}

// Option has a job use the faults, together with those of any other such option.
func (f *Faults) Option() ft.Option {
	return func(cfg *comm.Config) error {
		earlier := cfg.Hooks.Wrap
		cfg.Hooks.Wrap = func(t transport.Transport) transport.Transport {
			if earlier != nil {
				t = earlier(t)
			}
			return f.wrap(t)
		}
		return nil
	}
}

// wrap leaves alone a transport that has these faults already.
func (f *Faults) wrap(t transport.Transport) transport.Transport {
	for w, ok := t.(*wrapped); ok; w, ok = w.Transport.(*wrapped) {
		if w.faults == f {
			return t
		}
	}
	return &wrapped{t, f}
}

// Reset breaks the rail's links at once, at both ends. They may be dialed again.
func (f *Faults) Reset(rail string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.doom(rail, reset)
}

// Cut has the rail swallow everything, with no word to either end, and refuse new links.
func (f *Faults) Cut(rail string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cut == nil {
		f.cut = map[string]bool{}
	}
	f.cut[rail] = true
	f.doom(rail, swallowing)
}

// Repair ends every Cut. The links that were cut have lost data, so they are reset.
func (f *Faults) Repair() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cut = nil
	for l := range f.links {
		if l.fate() == swallowing {
			l.suffer(reset)
		}
	}
	f.closeSilent()
}

// Throttle has each link on the rail claim to be full while it is ahead of a rate. Zero lifts the limit.
func (f *Faults) Throttle(rail string, bytesPerSecond int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.rates == nil {
		f.rates = map[string]int{}
	}
	f.rates[rail] = bytesPerSecond
}

// DelayAccepts makes each incoming connection wait for d, and those behind it wait their turn.
func (f *Faults) DelayAccepts(d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.acceptDelay = d
}

// Intercept has decide see each get and put first. It returns how many bytes may move, or the error
// to give instead: transport.ErrRefused is final, and any other is retried. The rank makes no progress
// while decide runs, which therefore must not call into the job. Nil removes it.
func (f *Faults) Intercept(decide func(Access) (int, error)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = decide
}

func (f *Faults) doom(rail string, to fate) {
	for l := range f.links {
		if (rail == "" || rail == l.rail) && l.fate() < to {
			l.suffer(to)
		}
	}
}

func (f *Faults) closeSilent() {
	for _, l := range f.silent {
		l.Link.Close(0)
	}
	f.silent = nil
}

func (f *Faults) isCut(rail string) bool { return f.cut[""] || f.cut[rail] }

func (f *Faults) rate(rail string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if rate := f.rates[rail]; rate > 0 {
		return rate
	}
	return f.rates[""]
}

func (f *Faults) allow(access Access) (int, error) {
	f.mu.Lock()
	decide := f.intercept
	f.mu.Unlock()
	if decide == nil {
		return access.Length, nil
	}
	n, err := decide(access)
	return min(n, access.Length), err
}

var errCut = errors.New("the rail is cut (injected)")

// wrapped is a transport with the faults. Its links have the same optional abilities as the true ones.
type wrapped struct {
	transport.Transport
	faults *Faults
}

// passes hangs up on a network connection over a rail that is cut.
func (w *wrapped) passes(conn net.Conn) bool {
	_, local := conn.(*net.UnixConn)
	w.faults.mu.Lock()
	defer w.faults.mu.Unlock()
	if local || !w.faults.isCut(w.Rail(conn)) {
		return true
	}
	_ = conn.Close() // nothing was sent
	return false
}

func (w *wrapped) Routes(card []byte, sameHost bool) ([]transport.Route, error) {
	routes, err := w.Transport.Routes(card, sameHost)
	for _, route := range routes {
		for i, dial := range route.Addresses {
			route.Addresses[i] = func(ctx context.Context) (net.Conn, error) {
				conn, err := dial(ctx)
				if err == nil && !w.passes(conn) {
					return nil, errCut
				}
				return conn, err
			}
		}
	}
	return routes, err
}

func (w *wrapped) Listen(wide bool, accept func(net.Conn)) error {
	return w.Transport.Listen(wide, func(conn net.Conn) {
		w.faults.mu.Lock()
		delay := w.faults.acceptDelay
		w.faults.mu.Unlock()
		time.Sleep(delay)
		if w.passes(conn) {
			accept(conn)
		}
	})
}

func (w *wrapped) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	rail := w.Rail(conn)
	inner, err := w.Transport.Open(conn, dialed)
	if err != nil {
		return nil, err
	}
	return w.faults.wrapLink(inner, rail)
}

func (w *wrapped) Close() error {
	err := w.Transport.Close()
	w.faults.mu.Lock()
	defer w.faults.mu.Unlock()
	w.faults.closeSilent()
	return err
}
