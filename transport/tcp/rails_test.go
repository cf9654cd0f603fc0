package tcp

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/host/nic"
)

func prefixes(text string) (list []netip.Prefix) {
	for field := range strings.FieldsSeq(text) {
		list = append(list, netip.MustParsePrefix(field))
	}
	return list
}

func TestInterfacesAreJudged(t *testing.T) {
	const dual = "10.1.0.5/16 fd00::5/64 fe80::5/64"
	for _, c := range []struct {
		up                         bool
		addresses, selectors, want string
	}{
		{true, dual, "", "[10.1.0.5/16 fd00::5/64]"},
		{true, dual, "eth1 eth0", "[10.1.0.5/16 fd00::5/64]"},
		{true, dual, "10.0.0.0/8", "[10.1.0.5/16]"},
		{true, dual, "fd00::/8", "[fd00::5/64]"},
		{true, dual, "[fd00::5]", "[fd00::5/64]"},
		{true, dual, "eth1 10.2.0.0/16", "[]it is not among eth1, 10.2.0.0/16"},
		{true, dual, "eth*", "[10.1.0.5/16 fd00::5/64]"},
		{true, dual, "eth[0-3]", "[10.1.0.5/16 fd00::5/64]"},
		{true, dual, "10.1.*", "[10.1.0.5/16]"},
		{true, dual, "^docker0", "[10.1.0.5/16 fd00::5/64]"},
		{true, dual, "eth* ^fd00::/8", "[10.1.0.5/16]"},
		{true, dual, "^docker0 eth0", "[]it is left out by ^docker0, eth0"},
		{true, dual, "ib* ^ib1", "[]it is left out by ib*, ^ib1"},
		{false, dual, "", "[]it is down"},
		{true, "", "", "[]it has no address"},
		{true, "fe80::5/64", "", "[]it has only link-local addresses"},
		{true, "127.0.0.1/8 ::1/128", "", "[127.0.0.1/8]"},
	} {
		rail := judge("eth0", c.up, prefixes(c.addresses), strings.Fields(c.selectors))
		if got := fmt.Sprint(rail.Addresses) + rail.Refused; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAWordIsAPrefixUnlessAnInterfaceHasThatName(t *testing.T) {
	got := expandPrefixes(strings.Fields("eth eth1 data ^docker br- fd00::a"), strings.Fields("eth10 data data2 docker0"))
	if want := "[eth* eth1 data ^docker* br-* fd00::a]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

var host = &tcp{rails: []nic.Rail{
	{Name: "lo", Addresses: prefixes("127.0.0.1/8")},
	{Name: "eth0", Addresses: prefixes("10.1.0.5/16")},
	{Name: "eth1", Addresses: prefixes("10.1.0.6/16")},
	{Name: "docker0", Addresses: prefixes("172.17.0.1/16")},
}}

const peerCard = `[{"name":"lo","addresses":["127.0.0.1:1"]},{"name":"ib0","addresses":["10.1.0.7:1","[fd00::7]:1"]},
	{"name":"docker0","addresses":["172.17.0.1:1"]},{"name":"empty"}]`

func TestRoutesLeaveOutWhatCannotLeadToThePeer(t *testing.T) {
	for sameHost, want := range map[bool]string{true: "lo", false: "ib0"} {
		if routes, err := host.Routes([]byte(peerCard), sameHost); err != nil || len(routes) != 1 || routes[0].Rail != want {
			t.Errorf("same host %v: got %v, %v", sameHost, routes, err)
		}
	}
}

func TestRailsOnOneSubnetUseDifferentSources(t *testing.T) {
	near := netip.MustParseAddr("10.1.0.7")
	if first, second := host.source(near, 0), host.source(near, 1); first == second || !first.IsValid() || !second.IsValid() {
		t.Errorf("the sources are %v and %v", first, second)
	}
	if far := host.source(netip.MustParseAddr("10.9.0.1"), 0); far.IsValid() {
		t.Errorf("the source for a routed address is %v", far)
	}
}

// FuzzCard makes routes, and dials none.
func FuzzCard(f *testing.F) {
	f.Add([]byte(peerCard), false)
	f.Add([]byte(`[{"addresses":[""]},null]`), true)
	f.Fuzz(func(t *testing.T, card []byte, sameHost bool) {
		routes, err := host.Routes(card, sameHost)
		for _, route := range routes {
			if err != nil || len(route.Addresses) == 0 {
				t.Fatalf("a route with %d addresses, and error %v", len(route.Addresses), err)
			}
		}
	})
}

func TestAnAddressThatCannotBeBoundIsDropped(t *testing.T) {
	var bound tcp
	// Binding sends nothing, and no host has an address from the range kept for documentation.
	partly, wholly := nic.Rail{Addresses: prefixes("2001:db8::1/64 127.0.0.1/8")}, nic.Rail{Addresses: prefixes("2001:db8::1/64")}
	bound.bindRail(&partly)
	bound.bindRail(&wholly)
	if err := bound.Close(); err != nil || len(bound.card) != 1 ||
		len(partly.Addresses) != 1 || partly.Refused != "" || !strings.Contains(wholly.Refused, "binding 2001:db8::1") {
		t.Errorf("got %+v and %+v, card %v, error %v", partly, wholly, bound.card, err)
	}
}
