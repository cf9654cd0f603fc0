//go:build slow

package mpi

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
	"github.com/muster-ft/muster/mpi/internal/table"
)

func TestSlowFilesSurviveDeaths(t *testing.T) {
	t.Parallel()
	for face, transport := range map[table.Face]string{table.OpenMPI: "shm", table.MPICH: "tcp"} {
		t.Run(face.String(), func(t *testing.T) {
			t.Parallel()
			program, seed := mpitest.Compile(t, face, "tests/jobs/file_deaths.c"), strconv.Itoa(rand.IntN(1e9))
			out := mpitest.Run(t, "-n", "9", "--transport", transport, program, seed)
			if !strings.Contains(out, "2 ranks are left, and no file") || strings.Count(out, "killed by SIGKILL") != 7 {
				t.Fatalf("seed %s: want seven deaths, and nothing left behind:\n%s", seed, out)
			}
		})
	}
}
