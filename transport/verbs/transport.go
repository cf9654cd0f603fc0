//go:build verbs

package verbs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/tcp"
)

// verbs sets its links up over TCP, since InfiniBand need not carry IP. Each port has TCP listeners of
// its own, its "doors", so the address that a peer dials says which port it wants.
type verbs struct {
	ports   []*port
	doors   []transport.Transport
	closing sync.Once
}

// cardRail is a rail as peers are told of it.
type cardRail struct {
	Name string `json:"name"`
	place
	Doors json.RawMessage `json:"doors"`
}

// setupConn is a TCP connection on which to set up a link of a local port.
type setupConn struct {
	*net.TCPConn
	port *port
}

// New returns the transport, with a rail for each usable port.
func New(cfg Config) (transport.Transport, error) {
	ports, rails, err := discover(cfg)
	if err != nil {
		return nil, err
	}
	if prescribed := cfg.Fabric.GIDIndex != nil || cfg.Fabric.PKey != 0; ports == nil && prescribed {
		// Falling back to TCP would hide the mistake.
		return nil, fault.Invalid("verbs: no port is usable with MUSTER_VERBS_GID_INDEX and MUSTER_VERBS_PKEY as set (%s)", nic.Refusals(rails))
	} else if ports == nil {
		return nil, fmt.Errorf("verbs: no usable port (%s)", nic.Refusals(rails))
	}
	t := &verbs{ports: ports}
	for range ports {
		doors, err := tcp.New(tcp.Config{Interfaces: cfg.Interfaces})
		if err != nil {
			return nil, errors.Join(fmt.Errorf("verbs: links are set up over %w", err), t.Close())
		}
		t.doors = append(t.doors, doors)
	}
	return t, nil
}

func (t *verbs) Name() string              { return "verbs" }
func (t *verbs) Rail(conn net.Conn) string { return conn.(setupConn).port.name }

func (t *verbs) Card() []byte {
	var rails []cardRail
	for i, p := range t.ports {
		rails = append(rails, cardRail{p.name, p.place, t.doors[i].Card()})
	}
	card, _ := json.Marshal(rails) // plain data cannot fail to encode
	return card
}

func (t *verbs) Routes(card []byte, sameHost bool) ([]transport.Route, error) {
	var rails []cardRail
	if err := json.Unmarshal(card, &rails); err != nil {
		return nil, fmt.Errorf("verbs: reading a peer's addresses: %w", err)
	}
	var routes []transport.Route
	for i, rail := range rails {
		own := facing(t.ports, rail.place, i)
		if own == nil {
			continue
		}
		ways, err := t.doors[own.index].Routes(rail.Doors, sameHost)
		if err != nil {
			return nil, fmt.Errorf("verbs: %w", err)
		}
		route := transport.Route{Rail: rail.Name}
		for _, way := range ways {
			for _, dial := range way.Addresses {
				route.Addresses = append(route.Addresses, own.dialer(dial))
			}
		}
		if route.Addresses != nil {
			routes = append(routes, route)
		}
	}
	return routes, nil
}

// dialer fails at once while the port is down.
func (p *port) dialer(dial func(context.Context) (net.Conn, error)) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		if err := p.checkActive(); err != nil {
			return nil, err
		}
		conn, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		return setupConn{conn.(*net.TCPConn), p}, nil
	}
}

// acceptor hangs up while the port is down. An answer over IP would tell the detector that this rail
// leads here, and a rank with no other would be waited for, not convicted.
func (p *port) acceptor(accept func(net.Conn)) func(net.Conn) {
	return func(conn net.Conn) {
		if p.checkActive() != nil {
			_ = conn.Close() // nothing was sent
			return
		}
		accept(setupConn{conn.(*net.TCPConn), p})
	}
}

func (p *port) checkActive() error {
	if !p.hold() {
		return net.ErrClosed
	}
	defer p.release()
	if _, _, err := p.locate(); err != nil {
		return fmt.Errorf("verbs: %s: %w", p.name, err)
	}
	return nil
}

func (t *verbs) Listen(wide bool, accept func(net.Conn)) error {
	for i, p := range t.ports {
		if err := t.doors[i].Listen(wide, p.acceptor(accept)); err != nil {
			return fmt.Errorf("verbs: %w", err)
		}
	}
	return nil
}

func (t *verbs) Open(conn net.Conn, _ bool) (transport.Link, error) {
	setup, ok := conn.(setupConn)
	if !ok {
		return nil, errors.New("verbs: not a connection of this transport")
	}
	l, err := openLink(setup)
	if err != nil {
		return nil, fmt.Errorf("verbs: %w", err)
	}
	return l, nil
}

func (t *verbs) Close() (err error) {
	for _, doors := range t.doors {
		err = errors.Join(err, doors.Close())
	}
	t.closing.Do(func() {
		for _, p := range t.ports {
			p.release()
		}
	})
	return err
}
