package tcp

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

// port is a socket that is bound early, so that its address can be published, but may never listen.
type port struct {
	address  netip.AddrPort
	bound    *os.File
	listener net.Listener
}

func bind(address netip.Addr) (*port, error) {
	var local unix.Sockaddr = &unix.SockaddrInet6{Addr: address.As16()}
	family := unix.AF_INET6
	if address.Is4() {
		family, local = unix.AF_INET, &unix.SockaddrInet4{Addr: address.As4()}
	}
	fd, err := sys.Socket(family)
	if err != nil {
		return nil, err
	}
	p := &port{bound: os.NewFile(uintptr(fd), "tcp")}
	if err = unix.Bind(fd, local); err == nil {
		local, err = unix.Getsockname(fd)
	}
	if err != nil {
		return nil, errors.Join(err, p.close())
	}
	switch local := local.(type) {
	case *unix.SockaddrInet4:
		p.address = netip.AddrPortFrom(address, uint16(local.Port))
	case *unix.SockaddrInet6:
		p.address = netip.AddrPortFrom(address, uint16(local.Port))
	}
	return p, nil
}

func (p *port) listen() error {
	if p.address.Addr().IsLoopback() {
		sys.SendUnpaced(int(p.bound.Fd()))
	}
	// The kernel lowers the backlog to its own limit.
	if err := unix.Listen(int(p.bound.Fd()), math.MaxUint16); err != nil {
		return err
	}
	listener, err := net.FileListener(p.bound)
	if err != nil {
		return err
	}
	p.listener = listener
	return p.bound.Close()
}

func (p *port) close() error {
	if p.listener != nil {
		return p.listener.Close()
	}
	return p.bound.Close()
}
