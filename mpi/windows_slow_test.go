//go:build slow

package mpi

import (
	"cmp"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
	"github.com/muster-ft/muster/mpi/internal/table"
)

func TestSlowWindowsThroughDeaths(t *testing.T) {
	t.Parallel()
	seed := strconv.Itoa(cmp.Or(*stormSeed, rand.IntN(1e9)))
	t.Log("replay with -storm-seed", seed)
	const killed = 137
	for face, transport := range map[table.Face]string{table.OpenMPI: "shm", table.MPICH: "tcp"} {
		program := mpitest.Compile(t, face, "tests/jobs/window_deaths.c")
		for _, c := range []struct {
			words                    []string
			ranks, status, survivors int
			said                     string
		}{
			{[]string{"scenes"}, 8, 0, 2, "SIGKILL"},
			{[]string{"storm", seed}, 6, 0, 2, "SIGKILL"},
			{[]string{"handled"}, 3, 0, 2, "SIGKILL"},
			{[]string{"fatal"}, 3, killed, 0, "aborted the job: MPI_Win_wait"},
		} {
			t.Run(c.words[0]+"/"+transport, func(t *testing.T) {
				t.Parallel()
				job := mpitest.Mpiexec(t, append([]string{"-n", strconv.Itoa(c.ranks), "--transport", transport, program}, c.words...)...)
				out, _ := job.CombinedOutput() // the status is checked
				status, text := job.ProcessState.ExitCode(), string(out)
				if status != c.status || strings.Count(text, "survived") != c.survivors || !strings.Contains(text, c.said) {
					t.Fatalf("got status %d, want %d, %d survivors and %q:\n%s", status, c.status, c.survivors, c.said, out)
				}
			})
		}
	}
}
