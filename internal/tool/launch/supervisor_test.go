package launch

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

func TestExitCodesAndNotices(t *testing.T) {
	t.Parallel()
	const secondRankSkips = `[ $MUSTER_RANK = 1 ] || exec "$@"`
	for name, c := range map[string]struct {
		cfg     Config
		code    int
		heard   string
		notices []string
	}{
		"all finish": {cfg: actors("finish", "end finish", "finish")},
		"none joins": {cfg: shell(3, "true")},
		"one is killed": {
			cfg: actors("die", "verdict finish"), heard: "0 exited",
			notices: []string{"rank 0 failed: killed by SIGKILL"},
		},
		"all are killed": {
			cfg: shell(2, "kill -9 $$"), code: 137,
			notices: []string{"rank 0 failed: killed by SIGKILL", "rank 1 failed: killed by SIGKILL"},
		},
		"one exits 7": {
			cfg: actors("verdict finish", "7"), code: 7, heard: "1 exited",
			notices: []string{"rank 1 failed: exit status 7"},
		},
		"the lowest rank's code wins": {
			cfg: shell(3, "exit $((MUSTER_RANK * 2))"), code: 2,
			notices: []string{"rank 1 failed: exit status 2", "rank 2 failed: exit status 4"},
		},
		"one does not close": {
			cfg: actors("verdict finish", ""), heard: "1 exited",
			notices: []string{"rank 1 failed: exited without closing"},
		},
		"one never joins": {
			cfg: wrap(secondRankSkips, actors("verdict finish", "")), heard: "1 exited",
			notices: []string{"rank 1 failed: exited before joining"},
		},
		"one leaves with an error": {
			cfg: actors("verdict finish", "leave 3"), code: 3, heard: "1 left",
			notices: []string{"rank 1 left the job", "rank 1 failed: exit status 3"},
		},
		"one aborts": {
			cfg: actors("end 4", "abort"), code: 4,
			notices: []string{"rank 1 aborted the job: bad input", "rank 0 failed: exit status 4"},
		},
		"a wrapper passes on a signal": {
			cfg: wrap(`"$@"; exit $?`, actors("verdict finish", "die")), heard: "1 exited",
			notices: []string{"rank 1 failed: process", "rank 1 failed: killed by SIGKILL"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := start(t, c.cfg).wantExit(c.code, c.notices...)
			if c.heard != "" {
				job.await("heard: " + c.heard)
			}
		})
	}
}

func TestKillFlag(t *testing.T) {
	t.Parallel()
	cfg := actors("verdict finish", "end")
	cfg.Faults = []Fault{{Rank: 1, Signal: syscall.SIGKILL}, {Rank: 0, Signal: syscall.SIGKILL, Delay: time.Hour}}
	start(t, cfg).wantExit(0, "rank 1 failed: killed by SIGKILL", "--kill 0@1h0m0s had no effect").await("heard: 1 exited")
}

func stopping(rank int, cfg Config) Config {
	cfg.LeaseTTL, cfg.Faults = time.Second, []Fault{{Rank: rank, Signal: syscall.SIGSTOP}}
	return cfg
}

func TestStoppedRankIsFencedAndEnded(t *testing.T) {
	t.Parallel()
	start(t, stopping(1, actors("verdict finish", "end"))).
		wantExit(0, "stopped rank 1", "rank 1 failed: lease expired", "ending rank 1").
		await("heard: 1 lease expired")
}

func TestStoppedRankWithNobodyToConvictItIsEnded(t *testing.T) {
	t.Parallel()
	start(t, stopping(0, actors("end"))).wantExit(137, "stopped rank 0", "ending rank 0", "rank 0 failed: killed")
}

func TestFencedRankMayWakeAndItsExitCodeDoesNotCount(t *testing.T) {
	t.Parallel()
	release := filepath.Join(t.TempDir(), "release")
	cfg := actors("verdict finish", "pid end 5")
	cfg.LeaseTTL, cfg.Env = time.Second, []string{"RELEASE=" + release}
	job := start(t, wrap(`"$@" || exit; until [ -e "$RELEASE" ]; do sleep 0.02; done`, cfg))
	pid := job.awaitPID("rank 1 is process")
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	job.await("heard: 1 lease expired")
	must(t, syscall.Kill(pid, syscall.SIGCONT))
	job.await("rank 1 ended: the job declared this rank failed")
	awaitGone(t, pid)
	must(t, os.WriteFile(release, nil, 0o600))
	job.wantExit(0, "rank 1 failed: lease expired")
}

func TestMemberIsConvictedWhileItsWrapperLives(t *testing.T) {
	t.Parallel()
	job := start(t, wrap(`"$@"; sleep 600`, actors("verdict", "die")))
	job.await("heard: 1 exited")
	job.cancel()
	job.wantError(ExitFailed, "canceled")
}

func TestMemberOutlivesItsWrapper(t *testing.T) {
	t.Parallel()
	job := start(t, wrap(`"$@" & echo wrapper $MUSTER_RANK is $$; wait`, actors("verdict finish", "pid end", "pid end")))
	job.awaitPID("rank 1 is process")
	wrapper := job.awaitPID("wrapper 1 is")
	must(t, syscall.Kill(wrapper, syscall.SIGKILL))
	awaitGone(t, wrapper)
	must(t, syscall.Kill(job.awaitPID("rank 2 is process"), syscall.SIGKILL))
	job.await("rank 0 heard: 2 exited")
	job.await("rank 1 ended: the job has finished")
	job.wantExit(0, "rank 2 failed: process", "rank 1 failed: killed by SIGKILL")
}

func TestSignalsAreForwarded(t *testing.T) {
	t.Parallel()
	signals := make(chan os.Signal, 1)
	cfg := shell(2, `[ $MUSTER_RANK = 0 ] && trap 'echo caught; exit 0' TERM; echo ready $MUSTER_RANK; while :; do sleep 0.02; done`)
	cfg.Signals = signals
	job := start(t, cfg)
	job.await("ready 0")
	job.await("ready 1")
	signals <- syscall.SIGTERM
	job.wantExit(128 + int(syscall.SIGTERM)).await("caught")
}

func TestSecondCtrlCKills(t *testing.T) {
	t.Parallel()
	signals := make(chan os.Signal)
	cfg := shell(1, `trap 'echo caught' INT; echo ready; while :; do sleep 0.02; done`)
	cfg.Signals, cfg.Grace = signals, time.Hour
	job := start(t, cfg)
	job.await("ready")
	signals <- syscall.SIGINT
	job.await("caught")
	time.Sleep(echoWindow)
	signals <- syscall.SIGINT
	job.wantExit(128 + int(syscall.SIGINT))
}

func TestTimeout(t *testing.T) {
	t.Parallel()
	start(t, Config{Ranks: 2, Program: "sleep", Args: []string{"600"}, Timeout: 50 * time.Millisecond}).
		wantError(ExitTimeout, "timed out after 50ms")
}

func TestStrayProcessesAndFilesAreRemoved(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	job := start(t, shell(1, `
		env -i sleep 600 >/dev/null 2>&1 & echo unmarked $!
		echo detached $(setsid sh -c 'echo $$; exec sleep 600 >&2' 2>/dev/null &)`)).wantExit(0)
	awaitGone(t, job.awaitPID("unmarked"))
	awaitGone(t, job.awaitPID("detached"))
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Fatalf("the job left %v", left)
	}
}

func TestExternalEtcdIsLeftEmpty(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t)
	cfg := actors("verdict finish", "die")
	cfg.Etcd = etcd.Endpoints[0]
	start(t, cfg).wantExit(0, "rank 1 failed")

	client, err := clientv3.New(etcd)
	must(t, err)
	defer func() { _ = client.Close() }()
	all, err := client.Get(t.Context(), "/", clientv3.WithPrefix())
	must(t, err)
	if all.Count > 0 || all.Header.Revision == 1 {
		t.Fatalf("etcd has %d keys at revision %d", all.Count, all.Header.Revision)
	}
}
