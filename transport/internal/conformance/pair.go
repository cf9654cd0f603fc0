package conformance

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/muster-ft/muster/transport"
)

const defaultPatience = 30 * time.Second

// pair is a link's two ends, and the test that they serve. On a loopback link they are the same.
type pair struct {
	testing.TB
	Subject
	a, b             *end
	dialer, acceptor *side
}

// side is a transport, with its card and the connections that it has accepted.
type side struct {
	transport.Transport
	card     []byte
	accepted chan net.Conn
	close    func() error
}

// loopback stands in for a transport in the test of the PML's link to its own process, which has none.
type loopback interface{ LinkToSelf() transport.Link }

func (s Subject) connect(t testing.TB) *pair {
	t.Helper()
	p := &pair{TB: t, Subject: s}
	first := must(s.Open())(t)
	if self, ok := first.(loopback); ok {
		p.a = startEnd(t, self.LinkToSelf())
		p.b = p.a
		return p
	}
	p.dialer = p.openSide(first)
	p.acceptor = p.openSide(must(s.Open())(t))
	dialed, accepted := p.link()
	p.a, p.b = startEnd(t, dialed), startEnd(t, accepted)
	return p
}

func (p *pair) openSide(t transport.Transport) *side {
	s := &side{Transport: t, card: t.Card(), accepted: make(chan net.Conn, 16), close: sync.OnceValue(t.Close)}
	p.Cleanup(func() { succeed(p, s.close()) })
	succeed(p, t.Listen(false, s.accept))
	return s
}

func (s *side) accept(conn net.Conn) { s.accepted <- conn }

// dial tries each address of the acceptor until one answers.
func (p *pair) dial() (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(p.Context(), defaultPatience)
	defer cancel()
	err = errors.New("no route leads to a transport in the same process")
	for _, route := range must(p.dialer.Routes(p.acceptor.card, true))(p) {
		for _, dial := range route.Addresses {
			if conn, err = dial(ctx); err == nil {
				return conn, nil
			}
		}
	}
	return nil, err
}

// greet makes a connection, and sends a byte each way over it as the handshake would send more.
func (p *pair) greet() (dialed, accepted net.Conn) {
	dialed = must(p.dial())(p)
	p.Cleanup(func() { _ = dialed.Close() }) // it may be closed already
	select {
	case accepted = <-p.acceptor.accepted:
	case <-time.After(defaultPatience):
		p.Fatalf("timed out waiting for a connection to be accepted")
	}
	p.Cleanup(func() { _ = accepted.Close() })

	read := func(conn net.Conn) error { _, err := io.ReadFull(conn, []byte{0}); return err }
	write := func(conn net.Conn) error { _, err := conn.Write([]byte{1}); return err }
	deadline, answered := time.Now().Add(defaultPatience), make(chan error, 1)
	succeed(p, errors.Join(dialed.SetDeadline(deadline), accepted.SetDeadline(deadline)))
	go func() { answered <- errors.Join(read(accepted), write(accepted)) }()
	succeed(p, errors.Join(write(dialed), read(dialed), <-answered, dialed.SetDeadline(time.Time{}), accepted.SetDeadline(time.Time{})))
	return dialed, accepted
}

// link makes a link, which is not started. Both ends open it at once, since they may talk.
func (p *pair) link() (dialed, accepted transport.Link) {
	near, far := p.greet()
	defer time.AfterFunc(defaultPatience, func() { _, _ = near.Close(), far.Close() }).Stop()
	opened := make(chan error, 1)
	go func() {
		link, err := p.acceptor.Open(far, false)
		accepted = link
		opened <- errors.Join(err, far.Close())
	}()
	dialed, err := p.dialer.Open(near, true)
	succeed(p, errors.Join(err, near.Close(), <-opened))
	if dialed == nil || accepted == nil {
		p.Fatalf("Open gave neither a link nor an error")
	}
	return dialed, accepted
}

func (p *pair) timeout() time.Duration { return cmp.Or(p.patience, defaultPatience) }

// until runs rounds until a condition holds. By default both ends spin.
func (p *pair) until(what string, holds func() bool, rounds ...func()) {
	p.Helper()
	// A process that was starved of the processor still gets leastRounds. Now and then the
	// loop pauses, so that a link's own goroutines run even on one thread.
	const leastRounds, pauseEvery = 1024, 64
	if rounds == nil {
		rounds = []func(){p.a.spin, p.b.spin}
	}
	deadline := time.Now().Add(p.timeout())
	for i := 1; !holds(); i++ {
		if i > leastRounds && time.Now().After(deadline) {
			p.Fatalf("timed out waiting for %s", what)
		}
		if i%pauseEvery == 0 {
			time.Sleep(time.Microsecond)
		}
		for _, round := range rounds {
			round()
		}
	}
}

func (p *pair) send(f frame) {
	p.Helper()
	p.until("room for a frame", func() bool { return p.a.Send(f.head, f.payload) })
}

// fill sends the largest frame over and over, with nobody reading, and returns how many were taken.
func (p *pair) fill() int {
	p.Helper()
	const bound = 64 << 20
	f, n := largest(), 0
	for ; p.a.Send(f.head, f.payload); n++ {
		if n*len(f.payload) > bound {
			p.Fatalf("the link took more than %d bytes that nobody read", bound)
		}
	}
	return n
}

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // never fails
	return data
}

func smallest() frame { return frame{head: []byte{1}} }
func largest() frame  { return frame{noise(1, transport.MaxHead), noise(2, transport.MaxPayload)} }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		succeed(t, err)
		return value
	}
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
