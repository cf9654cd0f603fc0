//go:build slow

package heartbeats

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/netlab"
)

// The ranks of the two hosts.
var larger, smaller = []int{0, 2, 4}, []int{1, 3}

// startOnTwoHosts gives each rank process ids of its own, so that no kernel vouches for it to another.
func startOnTwoHosts(t *testing.T, lab netlab.Lab) *job {
	j := newJob(t, 5)
	for rank := range 5 {
		host := lab.Host(rank % 2)
		j.start(strings.Fields("ip netns exec "+host+" unshare --pid --fork --kill-child --mount-proc"),
			withTimeout, "MUSTER_FAILURE_DOMAIN="+host, "MUSTER_TRANSPORTS=tcp")
	}
	j.await("has joined", 1, upTo(5)...)
	return j
}

// pairedOnTwoHosts returns once each rank is heard by all on the other host, and by a neighbour.
func pairedOnTwoHosts(t *testing.T) (*job, netlab.Lab) {
	lab := netlab.New(t, 1000, 1000)
	j := startOnTwoHosts(t, lab)
	j.awaitObservers(3, larger...)
	j.awaitObservers(4, smaller...)
	return j, lab
}

func drop(lab netlab.Lab, match string) {
	lab.On(1, `nft add table inet cut ; add chain inet cut in { type filter hook input priority 0 ; } ; add rule inet cut in %s drop ;
		add chain inet cut out { type filter hook output priority 0 ; } ; add rule inet cut out %s drop`,
		match, strings.ReplaceAll(match, "iifname", "oifname"))
}

func TestSlowASilentHostIsConvictedInOneTransactionOverAnyRail(t *testing.T) {
	t.Parallel()
	j, lab := pairedOnTwoHosts(t)
	drop(lab, "iifname rail0")
	time.Sleep(3 * timeout)
	struck := time.Now()
	j.signal(syscall.SIGSTOP, larger...)
	t.Logf("known to all after %v", j.finish(smaller, larger, ft.CauseHeartbeatTimeout).Sub(struck))
	for _, rank := range smaller {
		for line := range strings.Lines(j.printed(rank)) {
			if strings.Contains(line, "convicting members") && !strings.Contains(line, "[0, 2, 4]") {
				t.Errorf("rank %d: %s", rank, line)
			}
		}
	}
}

// Idle ranks open no dispute, so any loss would be the heartbeats' doing.
func TestSlowASplitWithEtcdOnBothSidesIsLeftToTheDisputes(t *testing.T) {
	t.Parallel()
	j, lab := pairedOnTwoHosts(t)
	drop(lab, "iifname != lo")
	j.await("has answered its summons", 1, 0, 1)
	lab.On(1, "nft delete table inet cut")
	j.finish(upTo(5), nil, 0)
}

func TestSlowBlockedUDPLosesNobodyAndWarns(t *testing.T) {
	const udp, warning = "iifname != lo meta l4proto udp", "if UDP is blocked"
	t.Parallel()
	t.Run("from the start", func(t *testing.T) {
		t.Parallel()
		lab := netlab.New(t, 1000, 1000)
		drop(lab, udp)
		j := startOnTwoHosts(t, lab)
		j.await(warning, 1, upTo(5)...)
		j.finish(upTo(5), nil, 0)
	})
	t.Run("later", func(t *testing.T) {
		t.Parallel()
		j, lab := pairedOnTwoHosts(t)
		drop(lab, udp)
		j.await(warning, 1, upTo(5)...)
		j.finish(upTo(5), nil, 0)
	})
}
