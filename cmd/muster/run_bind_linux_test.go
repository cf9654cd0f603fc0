package main

import (
	"fmt"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// sayCores is a wrapper that prints its rank's number and cores.
var sayCores = []string{"sh", "-c", `echo "$MUSTER_RANK has $(grep Cpus_allowed_list /proc/self/status | cut -f 2)"; exec "$@"`, "sh"}

func coresOf(t *testing.T, pid int) (set unix.CPUSet) {
	t.Helper()
	succeed(t, unix.SchedGetaffinity(pid, &set))
	return set
}

func TestBoundRanksDivideTheLaunchersCores(t *testing.T) {
	t.Parallel()
	ranks := min(runtime.NumCPU(), 4)
	w := prepare(t, fmt.Sprint("--bind -n ", ranks), scripted("go alltoall close")...).begin()
	var all unix.CPUSet
	for rank, pid := range w.pids(ranks) {
		for i, word := range coresOf(t, pid) {
			if all[i]&word != 0 {
				t.Errorf("rank %d shares a core with a lower rank", rank)
			}
			all[i] |= word
		}
	}
	if own := coresOf(t, 0); all != own || coresOf(t, w.Process.Pid) != own {
		t.Errorf("of the cores %x, the ranks have %x and the launcher %x", own, all, coresOf(t, w.Process.Pid))
	}
	w.release()
	w.ends(0)
}

func TestARespawnedSpareHasTheCoresOfTheRankThatFailed(t *testing.T) {
	t.Parallel()
	if runtime.NumCPU() < 2 {
		t.Skip("it takes two cores")
	}
	w := prepare(t, "--bind -n 2 --respawn 1", append(sayCores, scripted("go close", "die")...)...).begin()
	if dead, spare := w.await(`1 has (.+)\n`), w.await(`2 has (.+)\n`); spare != dead || spare == w.await(`0 has (.+)\n`) {
		t.Errorf("the spare has the cores %s, and the dead rank had %s", spare, dead)
	}
	w.signal(unix.SIGTERM)
	_ = w.Wait()
}

func TestBindRefusesMoreProcessesThanCores(t *testing.T) {
	t.Parallel()
	cores := runtime.NumCPU()
	prepare(t, fmt.Sprint("--bind --spares 1 -n ", cores), "echo", "started").begin().
		ends(1, fmt.Sprintf("%d processes need a core", cores+1), fmt.Sprint("may use ", cores)).without("started")
}
