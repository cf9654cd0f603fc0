// Package tcp links processes over polled, non-blocking TCP sockets, with a rail for each interface.
package tcp

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/accept"
)

// Config configures the transport.
type Config struct {
	// Interfaces selects rails, as in Rails.
	Interfaces []string
	// TLS, if set, has both ends of every connection show a certificate that its RootCAs vouch for.
	TLS *tls.Config
}

// connectTimeout lets one lost SYN be sent again, and keeps the attempts on a dead rail fresh.
const connectTimeout = 1500 * time.Millisecond

// cardRail is a rail as peers are told of it.
type cardRail struct {
	Name      string           `json:"name"`
	Addresses []netip.AddrPort `json:"addresses"`
	// Authority identifies the root of the owner's certificate, and is empty without TLS.
	Authority string `json:"tls,omitempty"`
}

func (r cardRail) loopback() bool { return r.Addresses[0].Addr().IsLoopback() }

type tcp struct {
	restricted bool
	security   *security // nil without TLS
	rails      []nic.Rail
	card       []cardRail
	loops      accept.Loops

	mu    sync.Mutex
	ports []*port
}

// New returns the transport, with a port on each address of each usable rail.
func New(cfg Config) (transport.Transport, error) {
	security, err := newSecurity(cfg.TLS)
	if err != nil {
		return nil, fault.Invalid("MUSTER_TLS_CERT and MUSTER_TLS_CACERT, or WithTLS: tcp: unusable TLS configuration: %v", err)
	}
	t, err := bindAll(cfg.Interfaces, security)
	if err != nil {
		return nil, err
	}
	if t.card == nil {
		return nil, fmt.Errorf("tcp: no usable interface (%s)", nic.Refusals(t.rails))
	}
	return t, nil
}

// Rails lists this host's interfaces as New would find them. Each selector is an interface's name, a
// pattern such as eth*, a CIDR range or an address; with none, every interface that is up is used. One
// that begins with ^ excludes what it means, as do those after it.
func Rails(selectors []string) ([]nic.Rail, error) {
	t, err := bindAll(selectors, nil)
	if err != nil {
		return nil, err
	}
	return t.rails, t.Close()
}

func bindAll(selectors []string, security *security) (*tcp, error) {
	rails, err := listRails(selectors)
	if err != nil {
		return nil, fmt.Errorf("tcp: %w", err)
	}
	// Exclusions alone leave the source of a connection to the routing table, as the default does.
	wanted, _ := nic.Divide(selectors)
	t := &tcp{restricted: len(wanted) > 0, security: security, rails: rails}
	for i := range rails {
		t.bindRail(&rails[i])
	}
	return t, nil
}

// bindRail drops the addresses that cannot be bound, such as one that IPv6 has found to be a
// duplicate. They could not be the source of a connection either.
func (t *tcp) bindRail(rail *nic.Rail) {
	published, refused := cardRail{Name: rail.Name, Authority: t.security.authority()}, rail.Refused
	rail.Addresses = slices.DeleteFunc(rail.Addresses, func(address netip.Prefix) bool {
		p, err := bind(address.Addr())
		if err != nil {
			refused = fmt.Sprintf("binding %v: %v", address.Addr(), err)
			return true
		}
		t.ports = append(t.ports, p)
		published.Addresses = append(published.Addresses, p.address)
		return false
	})
	if published.Addresses == nil {
		rail.Refused = refused
		return
	}
	t.card = append(t.card, published)
}

func (t *tcp) Name() string { return "tcp" }

func (t *tcp) Card() []byte {
	card, _ := json.Marshal(t.card) // plain data cannot fail to encode
	return card
}

func (t *tcp) Listen(wide bool, accepted func(net.Conn)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Without a loopback rail, even this host's peers need the others.
	wide = wide || !slices.ContainsFunc(t.card, cardRail.loopback)
	for _, p := range t.ports {
		if p.listener != nil || !wide && !p.address.Addr().IsLoopback() {
			continue
		}
		if err := p.listen(); err != nil {
			return fmt.Errorf("tcp: listening on %v: %w", p.address, err)
		}
		t.loops.Start(p.listener, func(conn net.Conn) { accepted(t.security.wrap(conn, false)) })
	}
	return nil
}

func (t *tcp) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var err error
	for _, p := range t.ports {
		err = errors.Join(err, p.close())
	}
	t.ports = nil
	t.loops.Wait()
	return err
}

func (t *tcp) Routes(card []byte, sameHost bool) ([]transport.Route, error) {
	var rails []cardRail
	if err := json.Unmarshal(card, &rails); err != nil {
		return nil, fmt.Errorf("tcp: reading a peer's addresses: %w", err)
	}
	rails = slices.DeleteFunc(rails, func(r cardRail) bool { return len(r.Addresses) == 0 })
	local := sameHost && slices.ContainsFunc(rails, cardRail.loopback)
	rails = slices.DeleteFunc(rails, func(r cardRail) bool { return r.loopback() != local })
	var routes []transport.Route
	for i, rail := range rails {
		if err := t.security.checkPeer(rail.Authority); err != nil {
			return nil, err
		}
		route := transport.Route{Rail: rail.Name}
		for _, address := range rail.Addresses {
			// An address that both hosts have, such as docker0's, would lead back here.
			if sameHost || railWith(t.rails, address.Addr()) == "" {
				route.Addresses = append(route.Addresses, t.dialer(address, i))
			}
		}
		if route.Addresses != nil {
			routes = append(routes, route)
		}
	}
	if routes == nil && len(rails) > 0 {
		return nil, nic.ErrOwnAddresses
	}
	return routes, nil
}

func (t *tcp) dialer(to netip.AddrPort, index int) func(context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout, KeepAlive: -1}
	from := t.source(to.Addr(), index)
	if from.IsValid() {
		dialer.LocalAddr = &net.TCPAddr{IP: from.AsSlice()}
	}
	dialer.Control = func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) {
			// Choosing the port at connect lets connections to different peers share it.
			if from.IsValid() {
				sys.DeferPort(fd)
			}
			if to.Addr().IsLoopback() || to.Addr() == from {
				sys.SendUnpaced(int(fd))
			}
		})
	}
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, "tcp", to.String())
		if err != nil {
			return nil, err
		}
		return t.security.wrap(conn, true), nil
	}
}

// source picks our end for the peer's index-th rail: the same address, else one on its subnet, else
// one that was selected. The zero address leaves the choice to the routing table.
func (t *tcp) source(to netip.Addr, index int) netip.Addr {
	var near, selected []netip.Addr
	for _, rail := range t.rails {
		for _, p := range rail.Addresses {
			switch {
			case p.Addr() == to:
				return to
			case p.Contains(to):
				near = append(near, p.Addr())
			case t.restricted && p.Addr().Is4() == to.Is4() && p.Addr().IsLoopback() == to.IsLoopback():
				selected = append(selected, p.Addr())
			}
		}
	}
	if near == nil {
		near = selected
	}
	if near == nil {
		return netip.Addr{}
	}
	return near[index%len(near)]
}

func (t *tcp) Rail(conn net.Conn) string {
	local, _ := conn.LocalAddr().(*net.TCPAddr)
	address := local.AddrPort().Addr().Unmap()
	if name := railWith(t.rails, address); name != "" {
		return name
	}
	return address.String()
}

func (t *tcp) Open(conn net.Conn, _ bool) (transport.Link, error) {
	if secured, ok := conn.(*secureConn); ok {
		return secured.open()
	}
	fd, err := duplicate(conn)
	if err != nil {
		return nil, err
	}
	l := &link{fd: fd, unpaced: staysOnHost(conn)}
	if l.unpaced {
		sys.SendUnpaced(fd)
	}
	return l, nil
}

func staysOnHost(conn net.Conn) bool {
	local, _ := conn.LocalAddr().(*net.TCPAddr)
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	return local != nil && remote != nil && (remote.IP.IsLoopback() || remote.IP.Equal(local.IP))
}

// duplicate returns a second descriptor, so that closing conn takes the socket out of Go's netpoller.
func duplicate(conn net.Conn) (fd int, err error) {
	socket, ok := conn.(*net.TCPConn)
	if !ok {
		return 0, errors.New("tcp: not a TCP socket")
	}
	if fd, err = sys.Duplicate(socket); err != nil {
		return 0, fmt.Errorf("tcp: %w", err)
	}
	return fd, nil
}
