// Package memlink is a transport between ranks in one process. It has no descriptor and lends memory as a device
// does, and it uses only what another module could, so that tests can stand it in for an outside transport.
package memlink

import (
	"context"
	"crypto/rand"
	"net"
	"sync"

	"github.com/muster-ft/muster/transport"
)

const rail = "memory"

// transports has each that is open, by its card.
var transports sync.Map

type memory struct {
	name, card string
	// A dial waits to send on backlog, so one that comes before Listen does not fail.
	backlog chan net.Conn
	closed  chan struct{}
	start   sync.Once
	loop    sync.WaitGroup
}

// New returns a transport with the given name.
func New(name string) transport.Transport {
	t := &memory{name: name, card: rand.Text(), backlog: make(chan net.Conn), closed: make(chan struct{})}
	transports.Store(t.card, t)
	return t
}

func (t *memory) Name() string         { return t.name }
func (t *memory) Card() []byte         { return []byte(t.card) }
func (t *memory) Rail(net.Conn) string { return rail }

// conn brings both ends the state that their link will share.
type conn struct {
	net.Conn
	shared *shared
}

func (t *memory) Routes(card []byte, _ bool) ([]transport.Route, error) {
	dial := func(ctx context.Context) (net.Conn, error) {
		if peer, ok := transports.Load(string(card)); ok {
			return peer.(*memory).connect(ctx)
		}
		return nil, net.ErrClosed
	}
	return []transport.Route{{Rail: rail, Addresses: []func(context.Context) (net.Conn, error){dial}}}, nil
}

func (t *memory) connect(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	s := new(shared)
	select {
	case t.backlog <- conn{far, s}:
		return conn{near, s}, nil
	case <-t.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *memory) Listen(_ bool, accept func(net.Conn)) error {
	t.start.Do(func() { t.loop.Go(func() { t.acceptAll(accept) }) })
	return nil
}

func (t *memory) acceptAll(accept func(net.Conn)) {
	for {
		select {
		case c := <-t.backlog:
			accept(c)
		case <-t.closed:
			return
		}
	}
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
	transports.Delete(t.card)
	close(t.closed)
	t.loop.Wait()
	return nil
}
