//go:build verbs

package verbs

import (
	"bytes"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/transport"
)

// star is a port with many links, on the devices of the lab in integration/verbs. Their far ends share another port.
type star struct {
	*testing.T
	centre, rim transport.Transport
	accepted    chan net.Conn
	poller      *poll.Poller
}

// end is one end of a link, and its sink. Its frames are numbered, and checked when they arrive.
type end struct {
	transport.Link
	t              *testing.T
	far            *end
	sent, received int
	ready, closed  bool
	broken         error
}

func openDevice(name string) (transport.Transport, error) {
	return New(Config{Devices: []string{name}, Interfaces: []string{"127.0.0.1"}})
}

func newStar(t *testing.T) *star {
	s := &star{T: t, accepted: make(chan net.Conn, 1)}
	var errs [3]error
	s.centre, errs[0] = openDevice("rxe_a0")
	s.rim, errs[1] = openDevice("rxe_b0")
	s.poller, errs[2] = poll.New()
	s.must(errors.Join(errs[:]...))
	t.Cleanup(func() { s.must(errors.Join(s.centre.Close(), s.rim.Close(), s.poller.Close())) })
	s.must(s.rim.Listen(false, func(conn net.Conn) { s.accepted <- conn }))
	return s
}

func (s *star) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// open returns the centre's end of a new link, which is not started.
func (s *star) open() *end {
	routes, err := s.centre.Routes(s.rim.Card(), true)
	s.must(err)
	conn, err := routes[0].Addresses[0](s.Context())
	s.must(err)
	near, far := &end{t: s.T}, &end{t: s.T}
	near.far, far.far = far, near
	opened := make(chan error)
	go func() {
		conn := <-s.accepted
		var err error
		far.Link, err = s.rim.Open(conn, false)
		opened <- errors.Join(err, conn.Close())
	}()
	near.Link, err = s.centre.Open(conn, true)
	s.must(errors.Join(err, conn.Close(), <-opened))
	s.Cleanup(func() {
		near.close()
		far.close()
	})
	return near
}

func (s *star) links(n int) (ends []*end) {
	for range n {
		e := s.open()
		s.must(errors.Join(e.Start(s.poller, e), e.far.Start(s.poller, e.far)))
		ends = append(ends, e)
	}
	return ends
}

// until repeats a step until it says that it is done.
func (s *star) until(what string, step func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !step(); {
		if time.Now().After(deadline) {
			s.Fatal("timed out waiting for", what)
		}
	}
}

// exchange sends frames both ways on every link at once, and waits for all that has ever been sent on them.
func (s *star) exchange(frames int, links ...*end) {
	s.Helper()
	goals := map[*end]int{}
	for _, e := range links {
		goals[e], goals[e.far] = e.sent+frames, e.far.sent+frames
	}
	s.until("the frames", func() bool {
		done := true
		for e, goal := range goals {
			for e.sent < goal && e.send() {
			}
			e.Poll()
			s.must(e.broken)
			done = e.Flush() && e.far.received == goal && done
		}
		return done
	})
}

var pattern = bytes.Repeat([]byte("a period of 23 letters."), 3000)

// payload is mostly the largest, since those are what needs the pool.
func payload(number int) []byte {
	return pattern[number%1000:][:[]int{wire.MaxPayload, wire.MaxPayload, 8, 3000}[number%4]]
}

func (e *end) send() bool {
	if !e.Send([]byte{byte(e.sent)}, payload(e.sent)) {
		return false
	}
	e.sent++
	return true
}

// flood sends until the link is full.
func (e *end) flood() {
	for e.send() {
	}
}

func (e *end) close() {
	if !e.closed {
		e.closed = true
		e.Close(0)
	}
}

func (e *end) Frame(head, data []byte) {
	if head[0] != byte(e.received) || !bytes.Equal(data, payload(e.received)) {
		e.t.Errorf("frame %d has the number %d and %d bytes, and is not what was sent", e.received, head[0], len(data))
	}
	e.received++
}

func (e *end) Target(uint64, int, int) []byte { return nil }
func (e *end) Chunk(uint64, int, []byte)      { e.t.Error("a chunk came, and none was sent") }
func (e *end) Ready()                         { e.ready = true }
func (e *end) Broken(err error)               { e.broken = err }

// numberAfter reads the number that follows a label in a file.
func (s *star) numberAfter(path, label string) int {
	text, err := os.ReadFile(path)
	s.must(err)
	_, rest, _ := strings.Cut(string(text), label)
	n, err := strconv.Atoi(strings.Fields(rest)[0])
	s.must(err)
	return n
}
