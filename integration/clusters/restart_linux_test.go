package clusters

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A new run that waited for this lease would outlast the test's patience.
const longLease = "MUSTER_LEASE_TTL=1h"

// freeze stops the ranks, so that none sees another die and gives it a verdict.
func freeze(t *testing.T, ranks ...*process) {
	for _, rank := range ranks {
		check(t, rank.cmd.Process.Signal(syscall.SIGSTOP))
	}
}

func TestANameIsFreeAfterACrashAndAfterAnEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/torch-mine-") // narrower than all of Muster's keys
	picture, _ := newGate(t)
	for _, size := range []int{3, 2} {
		crashing := startRanks(t, "mine-1", 3, s.variables(longLease), picture)
		crashing[0].await("step 100")
		freeze(t, crashing...)
		for _, rank := range crashing {
			rank.kill()
		}
		finish(startRanks(t, "mine-1", size, s.variables(), os.DevNull)...)
	}
	s.checkEmpty(t)
}

func TestANameIsFreeAfterACrashWhileForming(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/")
	startRank := func(rank string) *process {
		variables := s.variables("MUSTER_JOB=early", "MUSTER_SIZE=2", "MUSTER_RANK="+rank, longLease)
		p := start(t, variables, small(os.DevNull)...)
		await(t, "the slot of rank "+rank, func() bool {
			for _, kv := range must(s.root.Get(t.Context(), "/muster/", clientv3.WithPrefix()))(t).Kvs {
				if strings.HasSuffix(string(kv.Key), "/slots/"+rank) {
					return true
				}
			}
			return closed(p.exited)
		})
		return p
	}
	startRank("0").kill()
	second := startRank("1") // its slot in the old run is free
	first := startRank("0")
	finish(first, second)
	first.expect("step 100 of 300 on 2 ranks")
	s.checkEmpty(t)
}

func TestAFrozenRankDoesNotOutliveItsRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/")
	picture, _ := newGate(t)
	old := startRanks(t, "twice", 3, s.variables("MUSTER_LEASE_TTL=2"), picture)
	old[0].await("step 300")
	freeze(t, old...)
	old[2].kill()
	picture, open := newGate(t)
	fresh := startRanks(t, "twice", 2, s.variables(), picture)
	fresh[0].await("step 100 of 300 on 2 ranks")
	check(t, old[1].cmd.Process.Signal(syscall.SIGCONT))
	old[1].wait(1, "record was lost")
	open()
	finish(fresh...)
}

func TestOneLiveRankKeepsItsName(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/")
	picture, _ := newGate(t)
	old := startRanks(t, "kept", 2, s.variables(longLease), picture)
	old[0].await("step 100")
	old[1].kill()
	place := []string{"MUSTER_JOB=torch-kept", "MUSTER_RANK=1", "MUSTER_SIZE=3"}
	start(t, s.variables(place...), small(os.DevNull)...).wait(1, "the job is running with size 2")
}

// An Indexed Job would take a status of 0 to mean that the work is done, so its heat is told another.
func TestAWaitingSpareGoesOnSIGTERM(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/")
	picture, open := newGate(t)
	join := func(rank int, args ...string) *process {
		variables := s.variables("MUSTER_JOB=warned", "MUSTER_SIZE=2", fmt.Sprint("MUSTER_RANK=", rank))
		return start(t, variables, append(small(picture), args...)...)
	}
	first, second := join(0), join(1)
	for i, status := range []int{0, 143} {
		spare := join(2+i, fmt.Sprint("-retired-status=", status))
		await(t, "the spare", func() bool {
			for _, kv := range must(s.root.Get(t.Context(), "/muster/", clientv3.WithPrefix()))(t).Kvs {
				if strings.HasSuffix(string(kv.Key), fmt.Sprint("/spares/", 2+i)) {
					return true
				}
			}
			return closed(spare.exited)
		})
		check(t, spare.cmd.Process.Signal(syscall.SIGTERM))
		spare.wait(status)
	}
	open()
	finish(first, second)
}
