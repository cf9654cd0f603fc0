package membership

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/tool/launch"
)

func TestARestartedRankIsToldHowTheJobEnded(t *testing.T) {
	for name, end := range map[string]struct {
		steps  string
		killed bool
		status int
		text   string
	}{
		"finished": {"wait close", false, 0, "not needed"},
		"aborted":  {"wait abort", false, 1, "job aborted by rank 0: no input"},
		"left":     {"wait", false, 1, "every rank has failed or left"},
		"killed":   {"wait", true, 1, "every rank has failed or left"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 2)
			ranks := s.form(end.steps)
			ranks[1].kill()
			restarted := s.start(1, end.steps, plain)
			s.awaitKey("/spares/2")
			if s.awaitKey("/verdicts/1"); end.killed {
				ranks[0].kill()
			}
			s.openGate()
			restarted.ends(end.status, end.text)
		})
	}
}

func TestALateSpareOfAnAbortedLaunchIsToldSo(t *testing.T) {
	const late = `if [ "$MUSTER_SPARE" ]; then until [ -e "$MUSTER_TEST_GATE" ]; do sleep 0.01; done; "$0"; touch "$MUSTER_TEST_GATE.told"
else "$0"; touch "$MUSTER_TEST_GATE"; until [ -e "$MUSTER_TEST_GATE.told" ]; do sleep 0.01; done; fi`
	_, output := launched(t, launch.Config{Ranks: 1, Spares: 1, Env: []string{gateVariable + "=" + t.TempDir() + "/gate"}}, "abort", late)
	expect(t, output, "not needed", 0)
	expect(t, output, "job aborted by rank 0: no input", 1)
}

func TestASecondProgramFailsLoudlyUnderOneLauncher(t *testing.T) {
	for name, command := range map[string]string{"another": `"$0" a && "$0" b`, "the same": `"$0" a && "$0" a`} {
		t.Run(name, func(t *testing.T) {
			status, output := launched(t, launch.Config{Ranks: 2}, "close", command)
			if expect(t, output, "a launcher runs it only once", 2); status == 0 {
				t.Fatalf("status 0:\n%s", output)
			}
		})
	}
}

func TestASecondProgramRunsUnderOneSchedulersIdentity(t *testing.T) {
	s := newSite(t, 2)
	// Rank 1 leaves the first job, so that its second program finds that still running.
	first := s.start(0, "wait close", `"$0" a && "$0" b`)
	second := s.start(1, "close", stepsVariable+`= "$0" a && MUSTER_LOG=warn "$0" b`)
	second.await("this rank is taken")
	s.openGate()
	first.ends(0, "ran [a]", "ran [b]")
	second.ends(0, "ran [a]", "ran [b]")
}

func TestASecondJobUnderALiveJobsName(t *testing.T) {
	s := newSite(t, 2)
	live := s.form("wait close")
	for _, rank := range []*process{s.start(0, "close", plain), s.start(1, "close", plain)} {
		rank.ends(1, "is alive as this rank", "MUSTER_JOB")
	}
	s.openGate()
	for _, rank := range live {
		rank.ends(0)
	}
}

// A rank that does not answer may be dead, so its double is let in as a spare.
func TestADoubleOfARankThatWakesDoesNotSucceed(t *testing.T) {
	s := newSite(t, 2)
	live := s.form("wait close", "MUSTER_LEASE_TTL=10")
	must(t, live[1].cmd.Process.Signal(syscall.SIGSTOP))
	double := s.start(1, "close", plain, "MUSTER_LOG=warn")
	s.awaitKey("/spares/2")
	must(t, live[1].cmd.Process.Signal(syscall.SIGCONT))
	s.openGate()
	live[1].ends(0)
	double.ends(1, "waits as a spare")
}

func TestAChildOfAMemberIsRefused(t *testing.T) {
	const refusal = "has inherited its place"
	t.Run("launcher", func(t *testing.T) {
		status, output := launched(t, launch.Config{Ranks: 1, Spares: 1}, "grow child close", plain)
		if expect(t, output, refusal, 2); status != 0 {
			t.Fatalf("status %d:\n%s", status, output)
		}
	})
	t.Run("scheduler", func(t *testing.T) {
		s := newSite(t, 1)
		for _, p := range []*process{s.start(0, "grow child close", plain), s.start(0, "child close", plain, "MUSTER_SPARE=1")} {
			p.ends(0, "child: exit status 1", refusal)
		}
	})
}

func TestADoubleOfALaunchersSpareIsRefused(t *testing.T) {
	const double = `if [ "$MUSTER_SPARE" ]; then
	"$0" | while read -r line; do [ -e "$MUSTER_TEST_GATE" ] || "$0"; touch "$MUSTER_TEST_GATE"; done
else exec "$0"; fi`
	gate := gateVariable + "=" + t.TempDir() + "/gate"
	_, output := launched(t, launch.Config{Ranks: 1, Spares: 1, Env: []string{gate}}, "grow wait close", double)
	expect(t, output, "has inherited its place", 1)
}

func TestASecondInitInOneProcessIsRefused(t *testing.T) {
	newSite(t, 1).start(0, "init close", plain).ends(0, "has called Init")
}

func TestEachRankLogsOnceThatItHasJoined(t *testing.T) {
	s := newSite(t, 1)
	for _, p := range []*process{s.start(0, "grow close", plain, "MUSTER_LOG=info"), s.start(1, "close", plain, "MUSTER_LOG=info")} {
		p.ends(0, "joined")
	}
}

func TestInitWaitsAsLongAsItsVariableSays(t *testing.T) {
	s := newSite(t, 2)
	s.start(0, "close", plain, "MUSTER_INIT_TIMEOUT=2").ends(1, "rank 1 of 2 never joined", "MUSTER_INIT_TIMEOUT is 2s")
}

func TestAnAbortsReasonDoesNotStutter(t *testing.T) {
	s := newSite(t, 1)
	job, err := s.init(s.ctx, 0)
	must(t, err)
	must(t, job.Abort(s.ctx, job.World().Send(s.ctx, ft.Buffer{}, 7, 0)))
	err = job.World().Barrier(s.ctx)
	if !errors.Is(err, ft.ErrAborted) || strings.Count(err.Error(), "muster:") != 1 || !strings.Contains(err.Error(), "rank 0: Send: ") {
		t.Fatal(err)
	}
}
