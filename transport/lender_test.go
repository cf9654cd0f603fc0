//go:build verbs

package transport_test

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/verbs"
)

// These subjects and tests need the devices of the lab in integration/verbs.

func init() {
	subjects = append(subjects,
		subject{name: "verbs", open: openVerbs, parks: true, reaches: true, lends: true},
		subject{name: "throttled-verbs", open: openVerbs, rate: 200 << 20, parks: true, reaches: true, lends: true})
}

// registered has the memory that each end keeps registered.
var registered = map[*end]*alloc.Registered{}

func openVerbs(e *end) (transport.Transport, error) {
	registered[e] = new(alloc.Registered)
	device := "rxe_b0"
	if e.dials {
		device = "rxe_a0"
	}
	return verbs.New(verbs.Config{Devices: []string{device}, Interfaces: []string{"127.0.0.1"}, Memory: registered[e]})
}

func lends(s subject) bool { return s.lends }

type mover func([]byte, wire.Region, int) (int, error)

// move runs one of b's gets or puts to its end, and calls again only when b has been told to.
func (p pair) move(call mover, data []byte, region wire.Region, offset int) (int, error) {
	for {
		p.b.ready = false
		if n, err := call(data, region, offset); !errors.Is(err, transport.ErrPending) {
			return n, err
		}
		p.until("Ready", func() bool { return p.b.ready || p.b.broken != nil }, p.b.turn)
	}
}

// lend has a lend memory to b, until the test ends or the function is called.
func (p pair) lend(memory []byte, writable bool) (wire.Region, func()) {
	region, ok := p.a.Link.(transport.Direct).Expose(memory, writable)
	if !ok || p.visitor().Reaches(region) {
		p.t.Fatalf("exposed %v, and region %+v is within reach before it is lent", ok, region)
	}
	region, loan := p.a.Traits().Lender.Lend(memory, writable, region)
	if loan == nil || !p.visitor().Reaches(region) {
		p.t.Fatalf("region %+v was not lent", region)
	}
	end := func() {
		if loan != nil {
			loan.End()
			loan = nil
		}
	}
	p.t.Cleanup(end)
	return region, end
}

func (p pair) visitor() transport.Direct { return p.b.Link.(transport.Direct) }

// margin is how much lies on either side of the memory that a test is given.
const margin = 4099

// onEachMemory gives a test the middle of some memory of a's, ordinary or kept registered.
func onEachMemory(t *testing.T, size int, test func(t *testing.T, p pair, memory []byte, kept bool)) {
	for name, kept := range map[string]bool{"heap": false, "registered": true} {
		t.Run(name, func(t *testing.T) {
			onEach(t, lends, func(t *testing.T, p pair) {
				whole := make([]byte, size+2*margin)
				if kept {
					registered[p.a].Add(whole)
				}
				test(t, p, whole[margin:][:size], kept)
			})
		})
	}
}

func TestLentMemoryIsReadAndWritten(t *testing.T) {
	const size, offset = 1 << 20, 4099
	onEachMemory(t, size, func(t *testing.T, p pair, memory []byte, kept bool) {
		region, _ := p.lend(memory, true)
		if p.a.Traits().Lender.Registered(memory) != kept {
			t.Errorf("region %+v is priced wrongly", region)
		}
		for i, n := range []int{1, wire.MaxStaged, wire.MaxStaged + 1, size - offset} {
			want, got := noise(byte(i), n), make([]byte, n)
			put := must(p.move(p.visitor().Put, want, region, offset))(t)
			get := must(p.move(p.visitor().Get, got, region, offset))(t)
			if put != n || get != n || !bytes.Equal(memory[offset:][:n], want) || !bytes.Equal(got, want) {
				t.Fatalf("of %d bytes, put %d and got %d, which differ", n, put, get)
			}
		}
	})
}

func TestNothingButTheLoanIsWithinReach(t *testing.T) {
	const size = 8 << 10
	for _, c := range []struct {
		name                         string
		put, readOnly, ended, sealed bool
		offset                       int
	}{
		{name: "past the end", put: true, offset: 1},
		{name: "read-only", put: true, readOnly: true},
		{name: "ended", put: true, ended: true},
		{name: "ended", ended: true},
		{name: "sealed", put: true, sealed: true},
	} {
		t.Run(fmt.Sprint(c.name, ", put ", c.put), func(t *testing.T) {
			onEachMemory(t, size, func(t *testing.T, p pair, memory []byte, kept bool) {
				offset := c.offset
				// Soft-RoCE checks a window's rights, but only the bounds of the region that it is in.
				if kept && offset > 0 {
					offset += margin
				}
				region, end := p.lend(memory, !c.readOnly)
				if c.ended {
					end()
				}
				if c.sealed && !p.a.Link.(transport.Direct).Seal(0) {
					t.Fatal("the seal is not complete")
				}
				call := p.visitor().Get
				if c.put {
					call = p.visitor().Put
				}
				n, err := p.move(call, noise(7, size), region, offset)
				if n > 0 || err == nil || !bytes.Equal(memory[:size+1], make([]byte, size+1)) {
					t.Fatalf("%d bytes moved, with error %v", n, err)
				}
				p.until("the break", func() bool { return p.b.broken != nil }, p.b.turn)
			})
		})
	}
}

func TestAnAbandonedGetWritesNoMore(t *testing.T) {
	const size = 1 << 20
	onEach(t, lends, func(t *testing.T, p pair) {
		region, _ := p.lend(noise(8, size), false)
		buffer := make([]byte, size)
		if _, err := p.visitor().Get(buffer, region, 0); !errors.Is(err, transport.ErrPending) {
			t.Fatal(err)
		}
		p.b.Traits().Lender.Abandon()
		clear(buffer)
		// This one ends after the first would have. It fails if the link had to be given up.
		_, _ = p.move(p.visitor().Get, make([]byte, 1), region, 0)
		if !bytes.Equal(buffer, make([]byte, size)) {
			t.Fatal("the buffer was written to")
		}
	})
}

func TestASetupThatIsNotAnsweredEnds(t *testing.T) {
	s := subject{open: openVerbs}
	dialer, acceptor := s.transport(t, &end{dials: true}), s.transport(t, &end{})
	accepted := make(chan net.Conn, 1)
	check(t, acceptor.Listen(false, func(conn net.Conn) { accepted <- conn }))
	routes := must(dialer.Routes(acceptor.Card(), true))(t)
	conn := must(routes[0].Addresses[0](t.Context()))(t)
	silent := <-accepted
	// Hanging up ends a setup that would wait for ever, with another error.
	defer time.AfterFunc(patience, func() { _ = silent.Close() }).Stop()
	if _, err := dialer.Open(conn, true); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the setup ended with %v", err)
	}
	check(t, errors.Join(conn.Close(), silent.Close()))
}
