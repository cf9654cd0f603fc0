//go:build slow

package mpi

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
	"github.com/muster-ft/muster/mpi/internal/table"
)

var (
	storms    = flag.Int("storms", 6, "how many kill storms to run")
	stormSeed = flag.Int("storm-seed", 0, "the seed of the first storm; 0 picks one")
)

func TestSlowEndings(t *testing.T) {
	t.Parallel()
	program := mpitest.Compile(t, table.OpenMPI, "tests/jobs/ending.c")
	const killed, errRank, errProcFailed, errRevoked = 137, 6, 75, 77
	for way, want := range map[string]struct {
		status int
		said   string
	}{
		"abort_computing":      {42, "rank 1 aborted the job: MPI_Abort"},
		"abort_waiting":        {7, "rank 2 aborted the job: MPI_Abort"},
		"abort_256":            {1, "aborted the job: MPI_Abort"},
		"bad_argument":         {errRank, "rank 0 aborted the job: MPI_Send"},
		"death_met":            {killed, "aborted the job: MPI_Barrier"},
		"death_in_finalize":    {killed, "MPI_Finalize: process failed"},
		"death_unmet":          {killed, "errors are fatal at every rank"},
		"death_handled":        {0, "rank 1 failed: killed by SIGKILL"},
		"wait_for_finalized":   {errProcFailed, "rank 0 aborted the job: MPI_Recv"},
		"gather_to_finalized":  {errProcFailed, "aborted the job: MPI_Gather"},
		"finalized_and_failed": {3, "rank 0 exited with status 3 after MPI_Finalize"},
		"own_status":           {errRevoked, "rank 0 exited with status 77 after MPI_Finalize"},
		"child_deserts":        {1, "exited without MPI_Finalize"},
		"fenced":               {0, "exits: the job declared this rank failed"},
		"children_die_handled": {0, "spawned rank 0: MPI_Barrier"},
		"children_die_fatally": {killed, "aborted the job: MPI_Recv"},
		"all_replaced":         {0, "rank 2 failed: killed by SIGKILL"},
		"nothing":              {0, ""},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			job := mpitest.Mpiexec(t, "-n", "3", "--spares", "1", program, way)
			out, _ := job.CombinedOutput() // the status is checked
			// The launcher has to end only what the library has not.
			unwanted := regexp.MustCompile(`returned|has not exited|spare`).Match(out)
			if status := job.ProcessState.ExitCode(); status != want.status || !strings.Contains(string(out), want.said) || unwanted {
				t.Fatalf("got status %d, want %d and %q:\n%s", status, want.status, want.said, out)
			}
		})
	}
}

// No lease runs out here, so only heartbeats can find the victims.
func TestSlowAFailureTimeoutFindsFrozenRanks(t *testing.T) {
	t.Parallel()
	program := mpitest.Compile(t, table.OpenMPI, "tests/jobs/frozen.c")
	const inRacks = `MUSTER_FAILURE_DOMAIN=rack$((MUSTER_RANK / 3)) exec "$0" "$@"`
	for name, c := range map[string]struct{ words, victims []string }{
		"rank":   {[]string{"-n", "4"}, []string{"2"}},
		"domain": {[]string{"-n", "9", "sh", "-c", inRacks}, []string{"3", "4", "5"}},
	} {
		t.Run(name, func(t *testing.T) {
			job := mpitest.Mpiexec(t, slices.Concat(c.words, []string{program}, c.victims)...)
			job.Env = append(job.Environ(), "MUSTER_FAILURE_TIMEOUT=250ms", "MUSTER_LEASE_TTL=1h")
			out, err := job.CombinedOutput()
			if err != nil || strings.Count(string(out), "failed: heartbeat timeout") != len(c.victims) {
				t.Fatalf("got %v, want the loss of ranks %v by heartbeats:\n%s", err, c.victims, out)
			}
			t.Logf("\n%s", out)
		})
	}
}

func TestSlowExamplesSurviveDeaths(t *testing.T) {
	t.Parallel()
	for example, c := range map[string]struct {
		face table.Face
		want string
	}{
		"shrink":  {table.MPICH, "664579 primes, which is right, on 2 ranks"},
		"respawn": {table.OpenMPI, "1000 steps on 5 ranks, and the result is right"},
	} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			out := mpitest.Run(t, "-n", "5", mpitest.Compile(t, c.face, "examples/"+example+".c"), "0@0", "3@60", "4@60")
			if !strings.Contains(out, c.want) || strings.Count(out, "killed by SIGKILL") != 3 {
				t.Fatalf("want three deaths and %q:\n%s", c.want, out)
			}
		})
	}
}

func TestSlowStorms(t *testing.T) {
	t.Parallel()
	programs := []string{mpitest.Compile(t, table.OpenMPI, "tests/jobs/storm.c"), mpitest.Compile(t, table.MPICH, "tests/jobs/storm.c")}
	first := *stormSeed
	if first == 0 {
		first = rand.IntN(1e9)
	}
	for seed := first; seed < first+*storms; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			ranks, transport := strconv.Itoa(3+seed%5), []string{"shm", "shm", "tcp"}[seed%3]
			out := mpitest.Run(t, "-n", ranks, "--transport", transport, programs[seed/2%2], strconv.Itoa(seed))
			if err := judgeStorm(out); err != nil {
				t.Fatalf("%v; replay with -storms 1 -storm-seed %d\n%s", err, seed, out)
			}
			t.Log(strings.Count(out, "SIGKILL"), "deaths")
		})
	}
}

var stormLine = regexp.MustCompile(`^(?:(healthy)|(done)( \w+)?|muster: (?:rank|spawned process) \d+ failed: killed by SIGKILL)\n$`)

// judgeStorm wants every healthy process to have finished, with one history, and nothing but the kills to have happened.
func judgeStorm(out string) error {
	healthy, done, digests := 0, 0, map[string]bool{}
	for line := range strings.Lines(out) {
		switch match := stormLine.FindStringSubmatch(line); {
		case match == nil:
			return fmt.Errorf("an unexpected line: %q", line)
		case match[1] != "":
			healthy++
		case match[2] != "":
			if done++; match[3] != "" {
				digests[match[3]] = true
			}
		}
	}
	if done != healthy || len(digests) != 1 {
		return fmt.Errorf("%d of %d healthy processes finished, with %d histories", done, healthy, len(digests))
	}
	return nil
}
