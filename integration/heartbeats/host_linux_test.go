package heartbeats

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestAPauseOfAllRanksLosesNobodyAndOneOfASingleRankLosesThat(t *testing.T) {
	t.Parallel()
	j := startOnOneHost(t, 4, withTimeout)
	j.signal(syscall.SIGSTOP, upTo(4)...)
	time.Sleep(3 * timeout)
	j.signal(syscall.SIGCONT, 0, 1, 2)
	time.Sleep(2 * timeout)
	j.signal(syscall.SIGCONT, 3)
	j.signal(syscall.SIGSTOP, 1)
	j.finish([]int{0, 2, 3}, []int{1}, ft.CauseHeartbeatTimeout)
}

func TestSilenceDuringAnOutageOfEtcdCountsOnlyIfItLasts(t *testing.T) {
	t.Parallel()
	j := startOnOneHost(t, 5, withTimeout, "MUSTER_LEASE_TTL=1h")
	j.outage.Lock()
	j.signal(syscall.SIGSTOP, 1, 3)
	time.Sleep(3 * timeout)
	j.signal(syscall.SIGCONT, 3)
	j.outage.Unlock()
	j.finish([]int{0, 2, 3, 4}, []int{1}, ft.CauseHeartbeatTimeout)
}

func TestEachRankIsJudgedByItsOwnTimeout(t *testing.T) {
	t.Parallel()
	j := newJob(t, 5)
	for _, setting := range []string{"1h", "1h", "off", "1h", "250ms"} {
		j.start(nil, "MUSTER_FAILURE_TIMEOUT="+setting, "MUSTER_LEASE_TTL=1h")
	}
	j.await("has joined", 1, upTo(5)...)
	j.signal(syscall.SIGSTOP, 2, 3, 4)
	j.await("lost 4", 1, 0, 1)
	j.signal(syscall.SIGCONT, 2, 3)
	j.finish(upTo(4), []int{4}, ft.CauseHeartbeatTimeout)
}

// udpAddresses lists those of a process's sockets, as the kernel prints them.
func udpAddresses(t *testing.T, pid int) (addresses []string) {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	check(t, err)
	for i, path := range descriptors {
		descriptors[i], _ = os.Readlink(path) // it may have been closed
	}
	for _, table := range []string{"udp", "udp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table)) // a host may have no IPv6
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); slices.Contains(descriptors, "socket:["+fields[9]+"]") {
				addresses = append(addresses, strings.Split(fields[1], ":")[0])
			}
		}
	}
	return addresses
}

func TestOneHostListensOnLoopbackAndOnlyWithATimeout(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	j.start(nil, withTimeout)
	j.start(nil)
	j.await("has joined", 1, 0, 1)
	for rank, want := range [][]string{{"0100007F"}, nil} {
		if got := udpAddresses(t, j.ranks[rank].Process.Pid); !slices.Equal(got, want) {
			t.Errorf("rank %d has UDP sockets at %q, want %q", rank, got, want)
		}
	}
	j.finish(upTo(2), nil, 0)
}

// Every first rank but one goes, so the later victims have only respawned members as most of their observers.
func TestRespawnedMembersAreObservedAndObserve(t *testing.T) {
	t.Parallel()
	const rounds = 3
	spec := ranktest.Spec{
		Ranks: 3, Spares: 1, Respawns: rounds, Lost: []int{1, 2, 3}, LeaseTTL: time.Hour,
		Options: func(int) []ft.Option { return []ft.Option{ft.WithFailureTimeout(timeout)} },
	}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		c := r.World
		for round := []int{0}; ; round[0]++ {
			r.Must(c.Bcast(r.Ctx, ft.Slice(round), 0))
			if round[0] == rounds {
				return
			}
			// The victim's part in this shows that all have the round's number.
			if _, err := c.Agree(r.Ctx, 0); !ft.Recoverable(err) {
				r.Must(err)
			}
			if r.Rank == round[0]+1 {
				r.Freeze(r.Rank)
			}
			for f := range c.Failures(r.Ctx) {
				if f.Cause != ft.CauseHeartbeatTimeout {
					r.Fatalf("got %+v", f)
				}
				break
			}
			var err error
			c, err = c.Replace(r.Ctx, patience)
			r.Must(err)
		}
	})
}
