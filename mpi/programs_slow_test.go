//go:build slow

package mpi

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
	"github.com/muster-ft/muster/mpi/internal/table"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

var ranksLine = regexp.MustCompile(`ranks: (\d+)`)

// Each program runs in shared memory on Open MPI's face, and over TCP on MPICH's, since faces and transports do not meet.
func TestSlowPrograms(t *testing.T) {
	sources, err := filepath.Glob("tests/*.c")
	if err != nil || len(sources) == 0 {
		t.Fatalf("no programs: %v", err)
	}
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		ranks := "4"
		if match := ranksLine.FindSubmatch(text); match != nil {
			ranks = string(match[1])
		}
		for face, transport := range map[table.Face]string{table.OpenMPI: "shm", table.MPICH: "tcp"} {
			t.Run(strings.TrimSuffix(filepath.Base(source), ".c")+"/"+face.String(), func(t *testing.T) {
				t.Parallel()
				mpitest.Run(t, "-n", ranks, "--transport", transport, mpitest.Compile(t, face, source))
			})
		}
	}
}
