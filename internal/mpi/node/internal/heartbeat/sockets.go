package heartbeat

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/muster-ft/muster/internal/host/sys"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// sockets are a member's UDP sockets, which share a port number. The first is on loopback. They are kept out of
// the runtime's poller and read at each tick, so that a datagram's arrival wakes nobody.
type sockets struct {
	port  uint16
	bound []socket
}

type socket struct {
	fd      int
	address netip.Prefix
}

// route is a way to send to another member.
type route struct {
	fd int
	to netip.AddrPort
}

// bind adds a socket. The first one chooses the port.
func (s *sockets) bind(address netip.Prefix) error {
	// A judge gets the reports on a whole machine at once.
	const bufferBytes = 1 << 20
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address.Addr(), s.port)))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetReadBuffer(bufferBytes) // the kernel gives what it can
	fd, err := sys.Duplicate(conn)
	if err != nil {
		return fmt.Errorf("keeping the socket at %v: %w", conn.LocalAddr(), err)
	}
	s.port = addressOf(conn).Port()
	s.bound = append(s.bound, socket{fd, address})
	return nil
}

func addressOf(conn *net.UDPConn) netip.AddrPort {
	local, _ := conn.LocalAddr().(*net.UDPAddr)
	return netip.AddrPortFrom(local.AddrPort().Addr().Unmap(), local.AddrPort().Port())
}

// widen listens on the rails too.
func (s *sockets) widen(rails []netip.Prefix) (err error) {
	for _, address := range rails {
		err = errors.Join(err, s.bind(address))
	}
	return err
}

// routes has one for each of a peer's addresses, or just the one over loopback.
func (s *sockets) routes(peer *card, sameHost bool) (routes []route) {
	if sameHost {
		return []route{{s.bound[0].fd, netip.AddrPortFrom(loopback, peer.Port)}}
	}
	for i, to := range peer.Addresses {
		if from := s.sources(to, peer.Port); len(from) > 0 {
			routes = append(routes, route{from[i%len(from)].fd, netip.AddrPortFrom(to, peer.Port)})
		}
	}
	return routes
}

// sources returns the sockets on an address's subnet, or else the one that the routing table picks, or else all of its family.
func (s *sockets) sources(to netip.Addr, port uint16) []socket {
	matching := func(fits func(netip.Prefix) bool) []socket {
		return slices.DeleteFunc(slices.Clone(s.bound[1:]), func(b socket) bool { return !fits(b.address) })
	}
	if len(matching(func(p netip.Prefix) bool { return p.Addr() == to })) > 0 {
		return nil // an address that both hosts have, such as docker0's, would lead back here
	}
	if near := matching(func(p netip.Prefix) bool { return p.Contains(to) }); len(near) > 0 {
		return near
	}
	// Connecting a UDP socket sends nothing.
	if conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(to, port))); err == nil {
		from := addressOf(conn).Addr()
		_ = conn.Close()
		if routed := matching(func(p netip.Prefix) bool { return p.Addr() == from }); len(routed) > 0 {
			return routed
		}
	}
	return matching(func(p netip.Prefix) bool { return p.Addr().Is4() == to.Is4() })
}

// send takes an error for a loss, which the rules allow for.
func (r route) send(datagram []byte) { _, _ = sys.SendTo(r.fd, datagram, r.to) }

// drain hands over all that has arrived. It stops short in a flood, which must not hold up this member's own beats.
func (s *sockets) drain(buffer []byte, take func(datagram []byte)) {
	const most = 4096
	for _, b := range s.bound {
		for range most {
			n, err := sys.Receive(b.fd, buffer)
			if err != nil {
				break
			}
			take(buffer[:n])
		}
	}
}

func (s *sockets) close() {
	for _, b := range s.bound {
		sys.CloseAll(b.fd)
	}
	s.bound = nil
}
