package tcp

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/nic"
)

func listRails(selectors []string) ([]nic.Rail, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing network interfaces: %w", err)
	}
	var rails []nic.Rail
	for _, ifc := range interfaces {
		addresses, err := addressesOf(ifc)
		if err != nil {
			return nil, fmt.Errorf("listing the addresses of %s: %w", ifc.Name, err)
		}
		rails = append(rails, judge(ifc.Name, ifc.Flags&net.FlagUp != 0, addresses, selectors))
	}
	// Every address in 127.0.0.0/8 is local, and one that is asked for by itself is a rail of its own.
	for _, selector := range selectors {
		address, err := netip.ParseAddr(selector)
		if err == nil && address.IsLoopback() && address.Is4() && railWith(rails, address) == "" {
			rails = append(rails, nic.Rail{Name: selector, Addresses: []netip.Prefix{netip.PrefixFrom(address, 32)}})
		}
	}
	return rails, nil
}

func addressesOf(ifc net.Interface) ([]netip.Prefix, error) {
	addresses, err := ifc.Addrs()
	var prefixes []netip.Prefix
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, err
}

func judge(name string, up bool, addresses []netip.Prefix, selectors []string) nic.Rail {
	rail := nic.Rail{Name: name}
	// An IPv6 link-local address needs a zone, which means nothing on the peer's host.
	routable := slices.DeleteFunc(slices.Clone(addresses), func(p netip.Prefix) bool {
		return p.Addr().Is6() && p.Addr().IsLinkLocalUnicast()
	})
	selected := slices.DeleteFunc(slices.Clone(routable), func(p netip.Prefix) bool {
		return len(selectors) > 0 && !slices.ContainsFunc(selectors, func(s string) bool { return selects(s, name, p.Addr()) })
	})
	switch {
	case !up:
		rail.Refused = "it is down"
	case len(addresses) == 0:
		rail.Refused = "it has no address"
	case len(routable) == 0:
		rail.Refused = "it has only link-local addresses"
	case len(selected) == 0:
		rail.Refused = "it is not among " + strings.Join(selectors, ", ")
	case selected[0].Addr().IsLoopback():
		// A second loopback address adds nothing but a second connection attempt.
		rail.Addresses = selected[:1]
	default:
		rail.Addresses = selected
	}
	return rail
}

func selects(selector, name string, address netip.Addr) bool {
	if prefix, err := netip.ParsePrefix(selector); err == nil {
		return prefix.Contains(address)
	}
	if exact, err := netip.ParseAddr(strings.Trim(selector, "[]")); err == nil {
		return exact == address
	}
	return selector == name
}

// railWith names the rail that has an address, or returns "".
func railWith(rails []nic.Rail, address netip.Addr) string {
	for _, rail := range rails {
		if slices.ContainsFunc(rail.Addresses, func(p netip.Prefix) bool { return p.Addr() == address }) {
			return rail.Name
		}
	}
	return ""
}
