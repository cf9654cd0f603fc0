package transport_test

import (
	"bytes"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/msg/self"
	"github.com/muster-ft/muster/internal/testing/certtest"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/shm"
	"github.com/muster-ft/muster/transport/tcp"
)

const patience = 30 * time.Second

// A subject is a BTL under test.
type subject struct {
	name string
	// open is nil for the link from a rank to itself.
	open func(*end) (transport.Transport, error)
	// rate throttles it, through the fault injector, unless it is zero.
	rate           int
	parks, reaches bool
	// lends is set if a device does its gets and puts.
	lends bool
}

func openShm(e *end) (transport.Transport, error) {
	return shm.New(shm.Config{JobSize: 2, Memory: &e.memory})
}

func openTCP(*end) (transport.Transport, error) {
	return tcp.New(tcp.Config{Interfaces: []string{"127.0.0.1"}})
}

func openTLS(e *end) (transport.Transport, error) {
	return tcp.New(tcp.Config{Interfaces: []string{"127.0.0.1"}, TLS: authority.Issue(e.t).Config()})
}

var authority = certtest.NewAuthority()

var subjects = []subject{
	{name: "self"},
	{name: "shm", open: openShm, parks: true, reaches: true},
	{name: "tcp", open: openTCP},
	{name: "tls", open: openTLS},
	{name: "throttled-shm", open: openShm, rate: 200 << 20, parks: true, reaches: true},
	{name: "throttled-tcp", open: openTCP, rate: 200 << 20},
}

type frame struct{ head, payload []byte }

// end is one end of a link, and the sink that records what it delivers.
type end struct {
	transport.Link
	t             *testing.T
	poller        *poll.Poller
	memory        alloc.Shared
	dials, closed bool

	frames  []frame
	chunks  map[uint64][]byte
	targets bool // chunks are read into place
	chunked int
	ready   bool
	broken  []error
}

func (e *end) Frame(head, payload []byte) {
	e.frames = append(e.frames, frame{bytes.Clone(head), bytes.Clone(payload)})
}

func (e *end) Target(id uint64, offset, n int) []byte {
	if !e.targets || e.chunks[id] == nil {
		return nil
	}
	return e.chunks[id][offset : offset+n]
}

func (e *end) Chunk(id uint64, offset int, data []byte) {
	if e.chunked += len(data); e.chunks[id] != nil {
		copy(e.chunks[id][offset:offset+len(data)], data)
	}
}

func (e *end) Ready()           { e.ready = true }
func (e *end) Broken(err error) { e.broken = append(e.broken, err) }

func (e *end) close(farewell transport.Farewell) {
	if !e.closed {
		e.closed = true
		e.Close(farewell)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair is a link's two ends, which for the self link are the same.
type pair struct {
	subject
	t    *testing.T
	a, b *end
}

func (s subject) connect(t *testing.T) pair {
	a := &end{t: t, dials: true}
	if s.open == nil {
		a.start(self.New())
		return pair{s, t, a, a}
	}
	b := &end{t: t}
	dialer, acceptor := s.transport(t, a), s.transport(t, b)
	accepted := make(chan transport.Link, 1)
	check(t, acceptor.Listen(false, func(conn net.Conn) {
		link, err := acceptor.Open(conn, false)
		if err = errors.Join(err, conn.Close()); err != nil {
			t.Error(err)
		}
		accepted <- link
	}))
	routes := must(dialer.Routes(acceptor.Card(), true))(t)
	conn := must(routes[0].Addresses[0](t.Context()))(t)
	a.start(must(dialer.Open(conn, true))(t))
	check(t, conn.Close())
	b.start(<-accepted)
	return pair{s, t, a, b}
}

func (s subject) transport(t *testing.T, e *end) transport.Transport {
	opened := must(s.open(e))(t)
	if s.rate > 0 {
		var faults btl.Faults
		faults.Throttle("", s.rate)
		var faulty comm.Config
		if err := faults.Option()(&faulty); err != nil {
			t.Fatal(err)
		}
		opened = faulty.Wrap(opened)
	}
	t.Cleanup(func() { check(t, opened.Close()) })
	return opened
}

func (e *end) start(link transport.Link) {
	e.Link, e.poller, e.chunks = link, must(poll.New())(e.t), map[uint64][]byte{}
	e.t.Cleanup(func() {
		e.close(0)
		check(e.t, e.poller.Close())
	})
	check(e.t, link.Start(e.poller, e))
}

// turn gives an end its share of progress.
func (e *end) turn() {
	if !e.closed {
		e.poller.Dispatch()
		e.Poll()
		e.Flush()
	}
}

func (p pair) until(what string, holds func() bool, turns ...func()) {
	p.t.Helper()
	if turns == nil {
		turns = []func(){p.a.turn, p.b.turn}
	}
	for deadline := time.Now().Add(patience); !holds(); {
		if time.Now().After(deadline) {
			p.t.Fatalf("timed out waiting for %s", what)
		}
		for _, turn := range turns {
			turn()
		}
	}
}

func (p pair) send(f frame) {
	p.t.Helper()
	p.until("room for a frame", func() bool { return p.a.Send(f.head, f.payload) })
}

// fill sends one frame over and over, with nobody reading, and returns how many were taken.
func (p pair) fill(f frame) int {
	const bound = 64 << 20
	n := 0
	for ; p.a.Send(f.head, f.payload); n++ {
		if n*len(f.payload) > bound {
			p.t.Fatalf("the link took more than %d bytes that nobody read", bound)
		}
	}
	return n
}

// onEach runs a test on the subjects that qualify, which is all of them if qualifies is nil.
func onEach(t *testing.T, qualifies func(subject) bool, test func(*testing.T, pair)) {
	for _, s := range subjects {
		if qualifies == nil || qualifies(s) {
			t.Run(s.name, func(t *testing.T) { test(t, s.connect(t)) })
		}
	}
}

func remote(s subject) bool { return s.open != nil }
func parks(s subject) bool  { return s.parks }

// copies holds where the processor does the gets and puts.
func copies(s subject) bool { return s.reaches && !s.lends }
