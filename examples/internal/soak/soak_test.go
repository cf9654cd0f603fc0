//go:build slow

package soak

import (
	"flag"
	"log"
	"math/rand/v2"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/examples/internal/jobtest"
	"github.com/muster-ft/muster/internal/tool/campaign/solver"
)

var (
	duration = flag.Duration("soak", 10*time.Second, "how long to go on killing ranks")
	seed     = flag.Uint64("seed", rand.Uint64N(1e6), "chooses the victims")
)

const (
	program = "github.com/muster-ft/muster/deploy/rank"
	period  = 500 * time.Millisecond
	ranks   = 5
	// elder is never killed. The others live for seconds, which would hide any leak.
	elder = ranks - 1
)

func TestMain(m *testing.M) {
	if err := jobtest.Main(m, program); err != nil {
		log.Fatal(err)
	}
}

func TestSlowRespawnSoak(t *testing.T) {
	t.Logf("-seed %d", *seed)
	random, deaths := rand.New(rand.NewPCG(*seed, 0)), int(*duration/period)
	if deaths < leastSamples {
		t.Fatalf("-soak must be at least %v", leastSamples*period)
	}
	job := jobtest.Start(t, jobtest.Spec{
		Program: program, Args: []string{"solve", "-pause=0"}, Watch: jobtest.Stdout,
		Ranks: ranks, Flags: []string{"--respawn", strconv.Itoa(deaths)}, Timeout: 2**duration + time.Minute,
	})
	gauges := newGauges()
	team := awaitEpoch(t, job, -1)
	began, ticker := time.Now(), time.NewTicker(period)
	defer ticker.Stop()
	var recoveries []time.Duration
	for range deaths {
		// A recovery that overruns delays the next death, since two copies cannot outlast two deaths.
		<-ticker.C
		gauges.sample(t, job.LauncherPID(), team)
		victim, killed := team[random.IntN(elder)], time.Now()
		if err := syscall.Kill(victim.PID, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		team = awaitEpoch(t, job, victim.Epoch)
		recoveries = append(recoveries, time.Since(killed))
		if next := team[victim.Rank]; next.Resumed.Step <= victim.Resumed.Step {
			t.Fatalf("a checkpoint was lost: %v, after %v", next, victim)
		}
	}
	t.Logf("%d deaths in %v; from a kill to the next checkpoint: median %v, longest %v",
		deaths, time.Since(began).Round(time.Second), median(recoveries), slices.Max(recoveries))

	job.Signal(syscall.SIGTERM, elder)
	got, err := solver.ParseFinished(job.Await(solver.Finished))
	if err != nil {
		t.Fatal(err)
	}
	job.MustSucceed()
	t.Logf("%s%v", solver.Finished, got)
	if want := solver.Serial(got.Step); got != want {
		t.Errorf("want %v", want)
	}
	gauges.requireFlat(t)
}

// awaitEpoch returns every rank's report of a later epoch.
func awaitEpoch(t *testing.T, job *jobtest.Job, after int) (team [ranks]solver.Report) {
	t.Helper()
	for range ranks {
		line := job.Await("epoch")
		reports := solver.ParseReports(line)
		if len(reports) != 1 || reports[0].Size != ranks || reports[0].Epoch <= after {
			t.Fatalf("want %d ranks in an epoch after %d, got %q", ranks, after, line)
		}
		team[reports[0].Rank] = reports[0]
	}
	if i := slices.IndexFunc(team[:], func(r solver.Report) bool { return r.PID == 0 }); i >= 0 {
		t.Fatalf("rank %d did not report: %v", i, team)
	}
	return team
}
