package conformance

import (
	"errors"
	"net"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport"
)

// These are the checks of a Transport.

func cardsAndRailsAreNamed(p *pair) {
	if p.dialer.Name() == "" || p.dialer.Name() != p.acceptor.Name() {
		p.Errorf("the transports are called %q and %q", p.dialer.Name(), p.acceptor.Name())
	}
	dialed, accepted := p.greet()
	for _, c := range []struct {
		own, peer *side
		conn      net.Conn
	}{{p.dialer, p.acceptor, dialed}, {p.acceptor, p.dialer, accepted}} {
		if !utf8.Valid(c.own.card) {
			p.Errorf("the card %q is not UTF-8", c.own.card)
		}
		rail, routes := c.own.Rail(c.conn), must(c.peer.Routes(c.own.card, true))(p)
		if len(rail) > wire.MaxRailName || !slices.ContainsFunc(routes, func(r transport.Route) bool { return r.Rail == rail }) {
			p.Errorf("the name of rail %q is too long, or is in none of the peer's routes", rail)
		}
	}
}

func listeningWidensAndEnds(p *pair) {
	succeed(p, p.acceptor.Listen(true, p.acceptor.accept))
	p.greet()

	succeed(p, p.acceptor.close())
	if conn, err := p.dial(); err == nil {
		// Another process may have the address by now, so only a call of accept counts.
		select {
		case accepted := <-p.acceptor.accepted:
			_ = accepted.Close()
			p.Errorf("a closed transport can still be dialed")
		case <-time.After(time.Second):
		}
		_ = conn.Close()
	}
	succeed(p, p.dialer.close())
	p.send(smallest())
	p.until("a frame on a link whose transports are closed", func() bool { return len(p.b.frames) == 1 })
}

func connectionsHaveDeadlines(p *pair) {
	dialed, accepted := p.greet()
	// Closing ends a read that would wait for ever, with another error.
	defer time.AfterFunc(p.timeout(), func() { _, _ = dialed.Close(), accepted.Close() }).Stop()
	for _, conn := range []net.Conn{dialed, accepted} {
		succeed(p, conn.SetDeadline(time.Now()))
		if _, err := conn.Read([]byte{0}); !errors.Is(err, os.ErrDeadlineExceeded) {
			p.Fatalf("a read past the deadline gave %v", err)
		}
	}
}

// A link that loses to a duplicate is closed before it starts.
func aLinkMayBeClosedUnstarted(p *pair) {
	dialed, accepted := p.link()
	other := startEnd(p, accepted)
	dialed.Close(0x21)
	p.until("the break", func() bool { return other.broken != nil }, other.spin)
}
