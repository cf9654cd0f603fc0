package mesh

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/shm"
	"github.com/muster-ft/muster/transport/tcp"
)

// host counts the links that it is given.
type host struct {
	*Mesh
	verdict fault.Cause
	links   chan Conn
	logs    *observer.ObservedLogs
}

func (h *host) Verdict(int) fault.Cause { return h.verdict }

func (h *host) Accept(conn Conn) {
	conn.Link.Close(0)
	h.links <- conn
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, self Credentials, verdict fault.Cause) *host {
	memory, err := shm.New(shm.Config{JobSize: 2})
	check(t, err)
	network, err := tcp.New(tcp.Config{Interfaces: []string{"127.0.0.1"}})
	check(t, err)
	core, logs := observer.New(zap.DebugLevel)
	h := &host{Mesh: New([]transport.Transport{memory, network}, zap.New(core)), logs: logs, verdict: verdict, links: make(chan Conn, 100)}
	check(t, h.Listen(self, h))
	t.Cleanup(func() { _ = h.Close() }) // some tests have closed it
	return h
}

// meet returns member 0, and a member 1 that it may or may not agree with.
func meet(t *testing.T, other Credentials, verdict fault.Cause) (dialer, acceptor *host) {
	dialer, acceptor = start(t, Credentials{}, 0), start(t, other, verdict)
	cards := [][]byte{dialer.Card(), acceptor.Card()}
	check(t, errors.Join(dialer.Introduce(0, cards...), acceptor.Introduce(0, cards...)))
	return dialer, acceptor
}

func (h *host) dial(t *testing.T, route Route) error {
	conn, err := h.Dial(t.Context(), 1, route)
	if err == nil {
		conn.Link.Close(0)
	}
	return err
}

func TestOnlyAMemberGetsALink(t *testing.T) {
	for name, c := range map[string]struct {
		acceptor Credentials
		verdict  fault.Cause
		want     error
		alive    bool
	}{
		"a member":       {Credentials{Member: 1}, 0, nil, true},
		"a failed one":   {Credentials{Member: 1}, fault.LeaseExpired, fault.Fenced{Cause: fault.LeaseExpired}, true},
		"a wrong secret": {Credentials{Member: 1, Secret: [32]byte{1}}, 0, errSecret, false},
		"another job":    {Credentials{Member: 1, Run: [16]byte{1}}, 0, io.EOF, false},
		"another rank":   {Credentials{Member: 2}, 0, io.EOF, false},
	} {
		t.Run(name, func(t *testing.T) {
			dialer, acceptor := meet(t, c.acceptor, c.verdict)
			for _, route := range dialer.Routes(1) {
				if err := dialer.dial(t, route); !errors.Is(err, c.want) {
					t.Fatalf("%s: got %v, want %v", route.Rail, err, c.want)
				} else if err == nil && (<-acceptor.links).Peer != 0 {
					t.Fatal("the link is another peer's")
				}
			}
			if err := dialer.Probe(t.Context(), Credentials{}, 1, acceptor.Card()); (err == nil) != c.alive {
				t.Errorf("the probe gave %v", err)
			}
			if check(t, acceptor.Close()); len(acceptor.links) > 0 {
				t.Error("the acceptor made a link")
			}
		})
	}
}

func TestADroppedConnectionIsLoggedWithItsPeer(t *testing.T) {
	for _, run := range [][16]byte{{}, {1}} {
		dialer, acceptor := meet(t, Credentials{Member: 1, Run: run}, fault.Left)
		if dialer.dial(t, dialer.Routes(1)[0]) == nil {
			t.Fatal("a failed member got a link")
		}
		check(t, acceptor.Close())
		dropped := acceptor.logs.FilterMessage("dropped a connection")
		// A member's number means nothing in another run.
		if named := dropped.FilterField(zap.Int32("peer", 0)).Len() == 1; dropped.Len() != 1 || named != (run == dialer.self.Run) {
			t.Errorf("run %v logged %v", run, dropped.All())
		}
	}
}

// If the acceptor also made links of the losers, it could keep one that the dialer has dropped.
func TestARaceOfAddressesMakesOneLink(t *testing.T) {
	const dials = 20
	dialer, acceptor := meet(t, Credentials{Member: 1}, 0)
	route := dialer.Routes(1)[1]
	route.Addresses = slices.Repeat(route.Addresses, 4)
	for range dials {
		check(t, dialer.dial(t, route))
		<-acceptor.links
	}
	if check(t, acceptor.Close()); len(acceptor.links) > 0 {
		t.Errorf("%d dials made %d links too many", dials, len(acceptor.links))
	}
}

func TestSilentConnectionsCannotKeepAMemberOut(t *testing.T) {
	dialer, acceptor := meet(t, Credentials{Member: 1}, 0)
	for _, route := range dialer.Routes(1) {
		for range lobbySize + 50 {
			conn, err := route.Addresses[0](t.Context())
			check(t, err)
			t.Cleanup(func() { hangUp(conn) })
		}
		check(t, dialer.dial(t, route))
		acceptor.lobby.mu.Lock()
		waiting := acceptor.lobby.waiting.Len()
		acceptor.lobby.mu.Unlock()
		if waiting > lobbySize {
			t.Errorf("%d connections wait", waiting)
		}
	}
}

func TestOneConnectionOnEachPathWaitsForAnIntroduction(t *testing.T) {
	const dials = 10
	dialer, acceptor := start(t, Credentials{}, 0), start(t, Credentials{Member: 1}, 0)
	cards := [][]byte{dialer.Card(), acceptor.Card()}
	check(t, dialer.Introduce(0, cards...))
	for range dials {
		check(t, dialer.dial(t, dialer.Routes(1)[1]))
	}
	for deadline := time.Now().Add(time.Minute); acceptor.logs.FilterMessage("dropped a connection").Len() < dials-1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the earlier connections still wait")
		}
	}
	check(t, acceptor.Introduce(0, cards...))
	<-acceptor.links
	if check(t, acceptor.Close()); len(acceptor.links)+len(acceptor.early.waiting) > 0 {
		t.Errorf("there are %d links too many, and %d callers are remembered", len(acceptor.links), len(acceptor.early.waiting))
	}
}

// script is a connection whose peer says what it is given, and listens to nothing.
type script struct {
	net.Conn
	says *strings.Reader
}

func (s script) Read(p []byte) (int, error) { return s.says.Read(p) }
func (script) Write(p []byte) (int, error)  { return len(p), nil }
func (script) SetDeadline(time.Time) error  { return nil }
func (script) RemoteAddr() net.Addr         { return &net.TCPAddr{} }

// FuzzHandshake checks both halves against a peer that does not know the secret.
func FuzzHandshake(f *testing.F) {
	proof := make([]byte, wire.ProofSize)
	f.Add(string(append((&wire.Hello{From: 1}).Encode(), proof...)))
	f.Add(string(append((&wire.Reply{}).Encode(), proof...)))
	h := start(f, Credentials{Secret: [32]byte{1}}, 0)
	f.Fuzz(func(t *testing.T, says string) {
		var hello wire.Hello
		if h.answer(script{says: strings.NewReader(says)}, &hello) == nil && !hello.Probe {
			t.Error("the acceptor was satisfied")
		}
		if _, err := greet(context.Background(), script{says: strings.NewReader(says)}, h.self, 1, "lo", false); err == nil {
			t.Error("the dialer was satisfied")
		}
	})
}

// FuzzCard makes routes, and dials none.
func FuzzCard(f *testing.F) {
	h := start(f, Credentials{}, 0)
	f.Add(h.Card())
	f.Add([]byte(`{"transports":{"tcp":"[","verbs":""}}`))
	f.Fuzz(func(t *testing.T, card []byte) {
		routes, sameHost, err := h.routes(card)
		for _, route := range routes {
			if err != nil || len(route.Addresses) == 0 || route.Tier == 0 && !sameHost {
				t.Fatalf("route %+v, same host %v, error %v", route, sameHost, err)
			}
		}
	})
}
