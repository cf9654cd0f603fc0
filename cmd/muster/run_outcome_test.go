package main

import (
	"slices"
	"syscall"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

func TestARankThatLeftDoesNotVouchForTheJob(t *testing.T) {
	t.Parallel()
	job := prepare(t, "-n 3", scripted("leave", "compute")...).begin()
	pids := job.pids(3)
	awaitState(t, "X", pids[0])
	for _, pid := range pids[1:] {
		succeed(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	job.ends(137, "the job did not finish: rank 0 exited 0")
}

func TestStatusIsZeroOnlyIfTheWorkWasDone(t *testing.T) {
	t.Parallel()
	piped := []string{"sh", "-c", `"$@" | cat`, "sh"}
	for name, c := range map[string]struct {
		program []string
		status  int
	}{
		"one leaves and the other closes":   {scripted("leave", "failure close"), 0},
		"both leave":                        {scripted("leave"), 0},
		"one dies and the other closes":     {scripted("die", "failure close"), 0},
		"both close behind a pipe":          {slices.Concat(piped, scripted("close")), 0},
		"one exits and the other then dies": {scripted("", "failure die"), 137},
		"both die behind a pipe":            {slices.Concat(piped, scripted("die")), 1},
		"both exit 0 after an abort":        {scripted("go abort", "end"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			job := prepare(t, "-n 2", c.program...).begin()
			job.pids(2)
			job.release()
			job.ends(c.status)
		})
	}
}

func TestAJobThatASignalLeftUnfinishedFails(t *testing.T) {
	t.Parallel()
	job := prepare(t, "-n 2", scripted("signal leave")...).begin()
	job.pids(2)
	job.signal(syscall.SIGTERM)
	job.ends(143)
}

func TestRanksThatMissAnAbortAreEnded(t *testing.T) {
	t.Parallel()
	job := prepare(t, "-n 3", scripted("go abort", "compute")...).begin()
	job.pids(3)
	job.release()
	job.ends(1, `rank 0 aborted the job: "bad\ninput"`, "ending rank 1", "ending rank 2")
}

func TestAVerdictThatEtcdRefusesIsReported(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t)
	client, err := clientv3.New(etcd)
	succeed(t, err)
	defer func() { _ = client.Close() }()
	job := prepare(t, "-n 2 --grace 0 --etcd "+etcd.Endpoints[0], scripted("compute")...).begin()
	pids := job.pids(2)
	_, err = etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Alarm(t.Context(),
		&etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_ACTIVATE, Alarm: etcdserverpb.AlarmType_NOSPACE})
	succeed(t, err)
	succeed(t, syscall.Kill(pids[1], syscall.SIGKILL))
	job.await("failures cannot be recorded: .*NOSPACE")
	job.signal(syscall.SIGTERM)
	job.ends(143)
}
