// Package guard ends the process when a transport from another module panics.
//
// Links, and a transport's Routes, are called with the engine's lock held. A panic that unwound would leave it held, and
// the next call into Muster, such as a deferred Close, would wait for ever in a rank that its peers still see alive.
package guard

import (
	"context"
	"fmt"
	"net"
	"runtime/debug"

	"github.com/muster-ft/muster/transport"
)

// call returns only if f does. Otherwise it panics in a new goroutine, where nothing is deferred and nothing can recover.
func call(f func()) {
	returned := false
	defer func() {
		if returned {
			return
		}
		cause := recover()
		if cause == nil {
			cause = "runtime.Goexit was called"
		}
		report := fmt.Sprintf("%v [in a custom transport]\n\n%s", cause, debug.Stack())
		never := make(chan struct{})
		go func() { panic(report) }()
		<-never
	}()
	f()
	returned = true
}

// get is call for a function with a result.
func get[T any](f func() T) (result T) {
	call(func() { result = f() })
	return result
}

// get2 is call for a function with two.
func get2[T, U any](f func() (T, U)) (first T, second U) {
	call(func() { first, second = f() })
	return first, second
}

// Transport returns t with a guard round every call of it, of its routes and of its links.
func Transport(t transport.Transport) transport.Transport { return guarded{t} }

type guarded struct{ inner transport.Transport }

func (t guarded) Name() string { return get(t.inner.Name) }
func (t guarded) Card() []byte { return get(t.inner.Card) }
func (t guarded) Close() error { return get(t.inner.Close) }

func (t guarded) Rail(conn net.Conn) string {
	return get(func() string { return t.inner.Rail(conn) })
}

func (t guarded) Listen(wide bool, accept func(net.Conn)) error {
	return get(func() error { return t.inner.Listen(wide, accept) })
}

func (t guarded) Routes(card []byte, sameHost bool) ([]transport.Route, error) {
	inner, err := get2(func() ([]transport.Route, error) { return t.inner.Routes(card, sameHost) })
	var routes []transport.Route
	for _, route := range inner {
		dials := route.Addresses
		route.Addresses = nil
		for _, dial := range dials {
			route.Addresses = append(route.Addresses, func(ctx context.Context) (net.Conn, error) {
				return get2(func() (net.Conn, error) { return dial(ctx) })
			})
		}
		routes = append(routes, route)
	}
	return routes, err
}

func (t guarded) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	inner, err := get2(func() (transport.Link, error) { return t.inner.Open(conn, dialed) })
	if inner == nil || err != nil {
		return nil, err
	}
	return guardLink(inner), nil
}
