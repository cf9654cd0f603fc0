package tcp

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/host/nic"
)

func listRails(selectors []string) ([]nic.Rail, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing network interfaces: %w", err)
	}
	var names []string
	for _, ifc := range interfaces {
		names = append(names, ifc.Name)
	}
	selectors = expandPrefixes(selectors, names)
	var rails []nic.Rail
	for _, ifc := range interfaces {
		addresses, err := addressesOf(ifc)
		if err != nil {
			return nil, fmt.Errorf("listing the addresses of %s: %w", ifc.Name, err)
		}
		rails = append(rails, judge(ifc.Name, ifc.Flags&net.FlagUp != 0, addresses, selectors))
	}
	// Every address in 127.0.0.0/8 is local, and one that is asked for by itself is a rail of its own.
	wanted, _ := nic.Divide(selectors)
	for _, selector := range wanted {
		address, err := netip.ParseAddr(selector)
		if err == nil && address.IsLoopback() && address.Is4() && railWith(rails, address) == "" {
			rails = append(rails, nic.Rail{Name: selector, Addresses: []netip.Prefix{netip.PrefixFrom(address, 32)}})
		}
	}
	return rails, nil
}

// expandPrefixes takes a word that is no interface's name, such as eth, for a prefix, as NCCL does.
func expandPrefixes(selectors, names []string) []string {
	selectors = slices.Clone(selectors)
	for i, selector := range selectors {
		if word := strings.TrimPrefix(selector, "^"); prefixWord.MatchString(word) && !slices.Contains(names, word) {
			selectors[i] += "*"
		}
	}
	return selectors
}

var prefixWord = regexp.MustCompile(`^[a-z]+-?$`)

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
		return !nic.Selected(selectors, func(s string) bool { return selects(s, name, p.Addr()) })
	})
	switch {
	case !up:
		rail.Refused = "it is down"
	case len(addresses) == 0:
		rail.Refused = "it has no address"
	case len(routable) == 0:
		rail.Refused = "it has only link-local addresses"
	case len(selected) == 0:
		rail.Refused = nic.Unselected(selectors)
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
	return nic.Matches(selector, name) || nic.Matches(selector, address.String())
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
