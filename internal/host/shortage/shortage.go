// Package shortage recognises the errors of a process that has run out of descriptors, ports or kernel
// memory. They say nothing about the peer that it was trying to reach.
package shortage

import (
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
)

var errnos = []syscall.Errno{
	syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM,
	syscall.ENOSPC,       // the poller's limit
	syscall.ETOOMANYREFS, // descriptors on their way to a peer
	syscall.EADDRINUSE,   // no port to bind
}

var errNoPort = errors.New("no local port is free")

// Cause returns the shortage behind err, or nil. Of joined errors, one is enough.
func Cause(err error) error {
	for _, errno := range errnos {
		if errors.Is(err, errno) {
			return errno
		}
	}
	if errors.Is(err, syscall.EADDRNOTAVAIL) && lacksPort(err) {
		return errNoPort
	}
	return nil
}

// lacksPort tells a lack of ports from the loss of a source address, which has the same number and is
// the network's fault. Connecting a datagram socket needs the address but no TCP port, and sends nothing.
func lacksPort(err error) bool {
	if joined, ok := errors.AsType[joinedError](err); ok {
		return slices.ContainsFunc(joined.Unwrap(), lacksPort)
	}
	dial, ok := errors.AsType[*net.OpError](err)
	if !ok || !errors.Is(err, syscall.EADDRNOTAVAIL) {
		return false
	}
	from, _ := dial.Source.(*net.TCPAddr)
	to, _ := dial.Addr.(*net.TCPAddr)
	conn, err := net.DialUDP("udp", (*net.UDPAddr)(from), (*net.UDPAddr)(to))
	if err == nil {
		_ = conn.Close()
	}
	return !errors.Is(err, syscall.EADDRNOTAVAIL)
}

type joinedError interface {
	error
	Unwrap() []error
}

// What runs short is the whole process's, and so is the record of it.
var (
	count  atomic.Int64
	latest atomic.Pointer[error]
)

// Note records err if it is a shortage, and reports whether it is.
func Note(err error) bool {
	cause := Cause(err)
	if cause != nil {
		latest.Store(&cause)
		count.Add(1)
	}
	return cause != nil
}

// Noted returns how many shortages this process has noted, and the latest.
func Noted() (n int64, cause error) {
	n = count.Load()
	if n > 0 {
		cause = *latest.Load()
	}
	return n, cause
}
