// Package nic describes a host's network interfaces and RDMA ports, as the transports find them.
package nic

import (
	"errors"
	"net/netip"
	"strings"
)

// Rail is an interface or a port.
type Rail struct {
	// Name is the interface's, or the device and the port, as in mlx5_0:1.
	Name string
	// Addresses are those in use, each with its subnet.
	Addresses []netip.Prefix
	// Refused says why the rail is not used, or is empty.
	Refused string
}

// Refusals says why none of the rails is used.
func Refusals(rails []Rail) string {
	var reasons []string
	for _, rail := range rails {
		reasons = append(reasons, rail.Name+": "+rail.Refused)
	}
	return strings.Join(reasons, "; ")
}

// ErrOwnAddresses is a transport's answer to a card from another host that has only this host's addresses.
var ErrOwnAddresses = errors.New("its addresses are all this host's too")

// ErrNoVerbs is the error of a program that was built without the tag verbs.
var ErrNoVerbs = errors.New("this build has no verbs transport: install libibverbs-dev and a C compiler, and build with -tags verbs")
