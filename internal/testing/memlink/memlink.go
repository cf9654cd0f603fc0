// Package memlink is a transport between ranks in one process. It has no descriptor and lends memory as a device
// does, and it uses only what another module could, so that tests can stand it in for an outside transport.
package memlink

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync"

	"github.com/muster-ft/muster/transport"
)

const rail = "memory"

// listeners maps the card of each transport that listens to its accept function.
var (
	listenersMu sync.Mutex
	listeners   = map[string]func(net.Conn){}
)

type memory struct{ name, card string }

// New returns a transport with the given name.
func New(name string) transport.Transport { return &memory{name, rand.Text()} }

func (t *memory) Name() string         { return t.name }
func (t *memory) Card() []byte         { return []byte(t.card) }
func (t *memory) Rail(net.Conn) string { return rail }

// conn brings both ends the state that their link will share.
type conn struct {
	net.Conn
	shared *shared
}

func (t *memory) Routes(card []byte, _ bool) ([]transport.Route, error) {
	dial := func(context.Context) (net.Conn, error) {
		listenersMu.Lock()
		defer listenersMu.Unlock()
		accept := listeners[string(card)]
		if accept == nil {
			return nil, errors.New("nobody listens there")
		}
		near, far := net.Pipe()
		s := new(shared)
		accept(conn{far, s})
		return conn{near, s}, nil
	}
	return []transport.Route{{Rail: rail, Addresses: []func(context.Context) (net.Conn, error){dial}}}, nil
}

func (t *memory) Listen(_ bool, accept func(net.Conn)) error {
	listenersMu.Lock()
	defer listenersMu.Unlock()
	listeners[t.card] = accept
	return nil
}

func (t *memory) Open(c net.Conn, dialed bool) (transport.Link, error) {
	s := c.(conn).shared
	l := &link{label: t.name, mu: &s.mu, own: &s.ends[0], peer: &s.ends[1]}
	if dialed {
		l.own, l.peer = l.peer, l.own
	}
	return l, nil
}

func (t *memory) Close() error {
	listenersMu.Lock()
	defer listenersMu.Unlock()
	delete(listeners, t.card)
	return nil
}
