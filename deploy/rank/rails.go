package main

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-ft/muster/transport/tcp"
)

// dataInterfaces names the interfaces that do not lead to etcd. Docker numbers a container's
// interfaces in no fixed order and chooses the subnets, so the Compose file cannot name them.
func dataInterfaces(ctx context.Context, endpoints string) ([]string, error) {
	var etcd []netip.Addr
	for endpoint := range strings.SplitSeq(endpoints, ",") {
		host, _, _ := net.SplitHostPort(endpoint)
		// A member that is down has no address, and one member is enough.
		if etcd, _ = net.DefaultResolver.LookupNetIP(ctx, "ip4", host); len(etcd) > 0 {
			break
		}
	}
	if len(etcd) == 0 {
		return nil, fmt.Errorf("no host in MUSTER_ETCD=%q has an address", endpoints)
	}
	rails, err := tcp.Rails(nil)
	var names []string
	for _, rail := range rails {
		other := func(p netip.Prefix) bool { return p.Addr().IsLoopback() || p.Contains(etcd[0].Unmap()) }
		if rail.Refused == "" && !slices.ContainsFunc(rail.Addresses, other) {
			names = append(names, rail.Name)
		}
	}
	return names, err
}
