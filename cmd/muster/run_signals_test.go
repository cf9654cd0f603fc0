package main

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/testing/etcdtest"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

const sayPID = `echo rank $MUSTER_RANK is process $$; `

func TestGraceLetsRanksFinish(t *testing.T) {
	const script = `trap 'sleep 8; echo saved $MUSTER_RANK; exit 0' TERM; ` + sayPID + untilGo
	ranktest.Meanwhile(t, []string{"1m30"}, func(t *testing.T, grace string) {
		job := prepare(t, "-n 2 --grace "+grace, "sh", "-c", script).begin()
		job.pids(2)
		job.signal(syscall.SIGTERM)
		job.ends(0, "saved 0", "saved 1")
	})
}

func TestRanksAreKilledAtTheEndOfTheGrace(t *testing.T) {
	t.Parallel()
	for _, grace := range []string{"0", "100ms"} {
		job := prepare(t, "-n 2 --grace "+grace, scripted("compute")...).begin()
		job.pids(2)
		job.signal(syscall.SIGTERM)
		job.ends(143, "killed 2 of the ranks at the end of the grace")
	}
}

// A scheduler signals every process, a wrapper passes its own copy on, and a closed terminal adds SIGHUP.
func TestRepeatedSignalsLeaveTheGraceWhole(t *testing.T) {
	t.Parallel()
	job := prepare(t, "-n 2", scripted("signal signal barrier close")...).begin()
	job.pids(2)
	job.signal(syscall.SIGTERM)
	job.await("rank 0 got terminated")
	job.await("rank 1 got terminated")
	job.signal(syscall.SIGTERM)
	job.signal(syscall.SIGHUP)
	job.signal(syscall.SIGUSR1)
	job.ends(0, "rank 0 got user defined signal 1", "rank 1 got user defined signal 1")
}

func TestSIGTERMIsPassedOnAfterAnotherSignal(t *testing.T) {
	t.Parallel()
	job := prepare(t, "-n 1", "sh", "-c", `trap 'echo unmoved' INT; trap 'exit 3' TERM; `+sayPID+untilGo).begin()
	job.pids(1)
	job.signal(syscall.SIGINT)
	job.await("unmoved")
	job.signal(syscall.SIGTERM)
	job.ends(3)
}

func TestAProgramHasTheGraceThoughItsWrapperDies(t *testing.T) {
	t.Parallel()
	const program = `trap 'sleep 1.5; echo saved; exit 0' TERM; ` + sayPID + untilGo
	job := prepare(t, "-n 1", "sh", "-c", `sh -c "$0"; echo unreached`, program).begin()
	job.pids(1)
	job.signal(syscall.SIGTERM)
	job.ends(143, "saved")
}

func TestEndingSignalsReachTheRanks(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		t.Run(unix.SignalName(sig), func(t *testing.T) {
			script := fmt.Sprintf(`ulimit -c 0; trap 'echo caught; exit 3' %d; `, sig) + sayPID + untilGo
			job := prepare(t, "-n 1", "sh", "-c", script).begin()
			job.pids(1)
			job.signal(sig)
			job.ends(3, "caught").without("goroutine")
		})
	}
}

func TestWarningsArePassedOn(t *testing.T) {
	t.Parallel()
	const script = `for s in USR1 USR2 ALRM XCPU; do trap "echo $MUSTER_RANK got SIG$s" $s; done; ` + sayPID + `while :; do sleep 600 & wait; done 2>&-`
	job := prepare(t, "-n 2", "sh", "-c", `ulimit -c 0; `+script).begin()
	job.pids(2)
	for _, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU} {
		job.signal(sig)
		job.await("0 got " + unix.SignalName(sig))
		job.await("1 got " + unix.SignalName(sig))
	}
	job.signal(syscall.SIGTERM)
	job.ends(143)
}

func TestNohupIsRespected(t *testing.T) {
	t.Parallel()
	job := prepare(t, "-n 2", scripted("signal close")...).under("trap '' HUP").begin()
	job.pids(2)
	job.signal(syscall.SIGHUP)
	job.signal(syscall.SIGUSR1)
	job.ends(0, "rank 0 got user defined signal 1")
}

func TestCtrlZStopsTheWholeJob(t *testing.T) {
	// Longer than it takes to convict a rank that is frozen alone.
	const suspension = 6 * time.Second
	ranktest.Meanwhile(t, []string{"private", "external"}, func(t *testing.T, etcd string) {
		flags := "-n 3"
		if etcd == "external" {
			flags += " --etcd " + etcdtest.Start(t).Endpoints[0]
		}
		job := prepare(t, flags, scripted("barrier go barrier close")...)
		job.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell starts it
		all := append(job.begin().pids(3), job.Process.Pid)
		job.signal(syscall.SIGTSTP)
		awaitState(t, "T", all...)
		time.Sleep(suspension)
		job.signal(syscall.SIGCONT)
		awaitState(t, "RS", all...)
		time.Sleep(2 * time.Second) // for any accusation to run its course
		job.release()
		job.ends(0).without("failed")
	})
}

func TestASuspendedJobCanBeEnded(t *testing.T) {
	t.Parallel()
	job := prepare(t, "-n 2", scripted("signal close")...).begin()
	all := append(job.pids(2), job.Process.Pid)
	job.signal(syscall.SIGTSTP)
	awaitState(t, "T", all...)
	job.signal(syscall.SIGTERM) // as the shell's kill does
	job.signal(syscall.SIGCONT)
	job.ends(0, "rank 0 got terminated", "rank 1 got terminated")
}

func TestTermFlag(t *testing.T) {
	t.Parallel()
	prepare(t, "-n 2 --term 1@0", scripted("failure close", "signal leave")...).begin().
		ends(0, "rank 1 got terminated", "rank 1 left the job", "rank 0 lost 1")
	prepare(t, "-n 2 --term 0@0,1@0", scripted("signal leave", "signal leave")...).begin().ends(143)
	prepare(t, "-n 2 --term 1@0 --grace 100ms", scripted("failure close", "compute")...).begin().
		ends(0, "rank 1 failed: killed by SIGKILL", "rank 0 lost 1")
}
