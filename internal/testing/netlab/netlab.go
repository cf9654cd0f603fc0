// Package netlab gives a test two hosts with two rails between them, and ways to cut those. It needs root on Linux.
package netlab

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// Rails are the names of the veth pairs. The first has IPv4, and the second two IPv6 addresses.
var Rails = []string{"rail0", "rail1"}

// A Lab is two hosts, which are network namespaces joined by the rails and by nothing else.
type Lab struct {
	T    *testing.T
	Name string
}

// New makes one that lasts as long as the test. It limits each rail to a rate in Mbit/s.
func New(t *testing.T, rates ...int) Lab {
	l := Lab{t, "muster-" + rand.Text()[:8]}
	for side := range 2 {
		l.run("ip netns add %s", l.Host(side))
		t.Cleanup(func() { l.run("ip netns delete %s", l.Host(side)) })
		l.On(side, "ip link set lo up")
	}
	for i, veth := range Rails {
		l.On(0, "ip link add %s type veth peer name %[1]s netns %s", veth, l.Host(1))
		for side := range 2 {
			if i == 0 {
				l.On(side, "ip address add 10.77.0.%d/24 dev %s", side+1, veth)
			} else {
				l.keepAddresses(side, veth)
				l.On(side, "ip address add fd77:1::%d/64 dev %s nodad", side+1, veth)
				l.On(side, "ip address add fd77:2::%d/64 dev %s nodad", side+1, veth)
			}
			l.On(side, "tc qdisc add dev %s root tbf rate %dmbit burst 256k latency 50ms", veth, rates[i])
			l.On(side, "ip link set %s up", veth)
		}
	}
	return l
}

// Host names the namespace of side 0 or 1.
func (l Lab) Host(side int) string { return fmt.Sprint(l.Name, "-", side) }

func (l Lab) run(format string, args ...any) {
	l.T.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		l.T.Fatalf("%q, which needs root: %v\n%s", words, err, output)
	}
}

// On runs a command on one host.
func (l Lab) On(side int, format string, args ...any) {
	l.T.Helper()
	l.run("ip netns exec %s %s", l.Host(side), fmt.Sprintf(format, args...))
}

// keepAddresses has an interface keep its IPv6 addresses while it is down, as it does those of IPv4.
func (l Lab) keepAddresses(side int, veth string) {
	set := exec.Command("ip", "netns", "exec", l.Host(side), "tee", "/proc/sys/net/ipv6/conf/"+veth+"/keep_addr_on_down")
	set.Stdin = strings.NewReader("1")
	if output, err := set.CombinedOutput(); err != nil {
		l.T.Fatalf("%v\n%s", err, output)
	}
}

// A Cutter is a way to take a rail away, and to give it back.
type Cutter struct {
	Name        string
	Cut, Repair func(l Lab, veth string)
}

// Cutters has one that the kernel reports, and one that is silent.
var Cutters = []Cutter{
	{
		"link down",
		func(l Lab, veth string) { l.On(1, "ip link set %s down", veth) },
		func(l Lab, veth string) { l.On(1, "ip link set %s up", veth) },
	},
	{
		"nftables drop",
		func(l Lab, veth string) {
			l.On(1, `nft add table inet cut ;
				add chain inet cut in { type filter hook input priority 0 ; } ; add rule inet cut in iifname %s drop ;
				add chain inet cut out { type filter hook output priority 0 ; } ; add rule inet cut out oifname %[1]s drop`, veth)
		},
		func(l Lab, _ string) { l.On(1, "nft delete table inet cut") },
	},
}
