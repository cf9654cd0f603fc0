//go:build slow

package transports

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

const labVariable, enteredVariable = "MUSTER_TEST_LAB", "MUSTER_TEST_IN_LAB"

// veths are the two rails. The first has IPv4, and the second two IPv6 addresses.
var veths = []string{"rail0", "rail1"}

// A lab is two hosts, which are network namespaces joined by veth pairs and by nothing else. Even
// ranks run on one and odd ranks on the other. They reach etcd through its Unix socket.
type lab struct {
	t    *testing.T
	name string
}

// newLab limits each rail to a rate in Mbit/s. In a rank, it moves the process to its host.
func newLab(t *testing.T, rates ...int) lab {
	if ranktest.InRank() {
		l := lab{t, os.Getenv(labVariable)}
		l.enter()
		return l
	}
	l := lab{t, "muster-" + rand.Text()[:8]}
	for side := range 2 {
		l.run("ip netns add %s", l.host(side))
		t.Cleanup(func() { l.run("ip netns delete %s", l.host(side)) })
		l.on(side, "ip link set lo up")
	}
	for i, veth := range veths {
		l.on(0, "ip link add %s type veth peer name %[1]s netns %s", veth, l.host(1))
		for side := range 2 {
			if i == 0 {
				l.on(side, "ip address add 10.77.0.%d/24 dev %s", side+1, veth)
			} else {
				l.keepAddresses(side, veth)
				l.on(side, "ip address add fd77:1::%d/64 dev %s nodad", side+1, veth)
				l.on(side, "ip address add fd77:2::%d/64 dev %s nodad", side+1, veth)
			}
			l.on(side, "tc qdisc add dev %s root tbf rate %dmbit burst 256k latency 50ms", veth, rates[i])
			l.on(side, "ip link set %s up", veth)
		}
	}
	return l
}

func (l lab) host(side int) string { return fmt.Sprint(l.name, "-", side) }

func (l lab) run(format string, args ...any) {
	l.t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		l.t.Fatalf("%q, which needs root: %v\n%s", words, err, output)
	}
}

func (l lab) on(side int, format string, args ...any) {
	l.t.Helper()
	l.run("ip netns exec %s %s", l.host(side), fmt.Sprintf(format, args...))
}

// enter starts the program again, because only an exec takes a whole process into a namespace.
func (l lab) enter() {
	if os.Getenv(enteredVariable) != "" {
		return
	}
	runtime.LockOSThread()
	rank, _ := strconv.Atoi(os.Getenv("MUSTER_RANK")) // the launcher has set it
	namespace, err := os.Open("/run/netns/" + l.host(rank%2))
	if err == nil {
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
	}
	if err == nil {
		// The launcher keeps ranks to loopback. These have the default of ranks that a scheduler starts.
		err = os.Unsetenv("MUSTER_INTERFACES")
	}
	if err == nil {
		err = unix.Exec(os.Args[0], os.Args, append(os.Environ(), enteredVariable+"=1"))
	}
	l.t.Fatal(err)
}

func (l lab) job(ranks int) ranktest.Spec {
	return ranktest.Spec{
		Ranks: ranks, Env: []string{labVariable + "=" + l.name},
		Options: withFaults(), Timeout: 3 * time.Minute,
	}
}

// A cutter is a way to take a rail away, and to give it back.
type cutter struct {
	name        string
	cut, repair func(l lab, veth string)
}

var cutters = []cutter{
	{
		"link down",
		func(l lab, veth string) { l.on(1, "ip link set %s down", veth) },
		func(l lab, veth string) { l.on(1, "ip link set %s up", veth) },
	},
	{
		"nftables drop",
		func(l lab, veth string) {
			l.on(1, `nft add table inet cut ;
				add chain inet cut in { type filter hook input priority 0 ; } ; add rule inet cut in iifname %s drop ;
				add chain inet cut out { type filter hook output priority 0 ; } ; add rule inet cut out oifname %[1]s drop`, veth)
		},
		func(l lab, _ string) { l.on(1, "nft delete table inet cut") },
	},
}

// keepAddresses has an interface keep its IPv6 addresses while it is down, as it does those of IPv4.
func (l lab) keepAddresses(side int, veth string) {
	set := exec.Command("ip", "netns", "exec", l.host(side), "tee", "/proc/sys/net/ipv6/conf/"+veth+"/keep_addr_on_down")
	set.Stdin = strings.NewReader("1")
	if output, err := set.CombinedOutput(); err != nil {
		l.t.Fatalf("%v\n%s", err, output)
	}
}
