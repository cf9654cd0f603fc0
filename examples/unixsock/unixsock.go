// Package unixsock is a Muster transport over Unix sockets, in a module of its own. It shows how to write
// one, and is built to be read: on one host, Muster's shared memory is much faster.
package unixsock

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/muster-ft/muster/transport"
)

// Name is the transport's name, for ft.WithCustomTransport and MUSTER_TRANSPORTS.
const Name = "example.unix"

// rail is the name of the only rail. A transport with several adapters would have one for each.
const rail = "unix"

type sockets struct {
	listener net.Listener
	start    sync.Once
	loop     sync.WaitGroup
}

// New binds a socket at once, because its address goes on the card.
func New() (transport.Transport, error) {
	address := "@muster-" + rand.Text() // an abstract name, so that a killed rank leaves no file
	if runtime.GOOS != "linux" {
		address = filepath.Join(os.TempDir(), address[1:])
	}
	listener, err := net.Listen("unix", address)
	if err != nil {
		return nil, err
	}
	return &sockets{listener: listener}, nil
}

func (s *sockets) Name() string         { return Name }
func (s *sockets) Card() []byte         { return []byte(s.listener.Addr().String()) }
func (s *sockets) Rail(net.Conn) string { return rail }

func (s *sockets) Routes(card []byte, sameHost bool) ([]transport.Route, error) {
	if !sameHost {
		return nil, nil
	}
	dial := func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", string(card))
	}
	return []transport.Route{{Rail: rail, Addresses: []func(context.Context) (net.Conn, error){dial}}}, nil
}

// Listen has nothing to widen, as no other host can reach the socket.
func (s *sockets) Listen(_ bool, accept func(net.Conn)) error {
	s.start.Do(func() { s.loop.Go(func() { s.acceptAll(accept) }) })
	return nil
}

func (s *sockets) acceptAll(accept func(net.Conn)) {
	for {
		switch conn, err := s.listener.Accept(); {
		case err == nil:
			accept(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(10 * time.Millisecond) // a shortage of descriptors may pass
		}
	}
}

// Open duplicates the connection, which Muster is about to close.
func (s *sockets) Open(conn net.Conn, _ bool) (transport.Link, error) {
	file, err := conn.(*net.UnixConn).File()
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // nothing is written through it
	own, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return newLink(own), nil
}

func (s *sockets) Close() error {
	defer s.loop.Wait()
	return s.listener.Close()
}
