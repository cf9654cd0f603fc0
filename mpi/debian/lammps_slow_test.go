//go:build slow

package debian

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/testing/etcdtest"
	"github.com/muster-ft/muster/internal/testing/netlab"
	"github.com/muster-ft/muster/mpi/internal/mpitest"
)

const (
	patience = 2 * time.Minute
	// meltRows counts the rows of figures: one every 25 steps, and one to begin each run.
	meltRows = 13
)

var (
	lammps = []string{"lmp", "-log", "none"}
	melt   = slices.Concat(lammps, []string{"-in", "testdata/melt.in"})
	row    = regexp.MustCompile(`(?m)^ +\d+ +2048 .*$`)
)

// onOpenMPI has a network with only loopback, since that launcher listens on every interface.
var onOpenMPI = sync.OnceValues(func() ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return exec.CommandContext(ctx, "unshare", slices.Concat([]string{
		"--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", "mpirun.openmpi", "--allow-run-as-root", "--oversubscribe",
		"--mca", "plm_rsh_agent", "false", "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "-n", "4",
	}, melt)...).CombinedOutput()
})

func wantOpenMPIsFigures(t *testing.T, printed string) {
	t.Helper()
	wantMuster(t, printed, 4)
	reference, err := onOpenMPI()
	want := row.FindAllString(string(reference), -1)
	if err != nil || len(want) != meltRows {
		t.Fatalf("Open MPI gave %v and:\n%s", err, reference)
	}
	if got := row.FindAllString(printed, -1); !slices.Equal(got, want) {
		t.Fatalf("want the figures\n%s\nin:\n%s", strings.Join(want, "\n"), printed)
	}
}

func TestSlowLAMMPS(t *testing.T) {
	onEachTransport(t, func(s site) {
		s.dir = "."
		wantOpenMPIsFigures(s.T, s.run(4, melt...))
	})
}

// LAMMPS uses MPI-IO for a restart file whose name has .mpiio in it.
func TestSlowLAMMPSRestartsThroughMPIIO(t *testing.T) {
	onEachTransport(t, func(s site) {
		script := read(s.T, "testdata/melt.in")
		settings := script[strings.Index(script, "neigh_modify"):strings.Index(script, "run ")]
		s.write("whole.in", script[:strings.Index(script, "run ")], "run 50", "write_restart melt.mpiio", "run 50")
		s.write("rest.in", "read_restart melt.mpiio", settings, "run 50")
		whole := row.FindAllString(s.run(4, slices.Concat(lammps, []string{"-in", "whole.in"})...), -1)
		for _, ranks := range []int{4, 3} {
			printed := s.run(ranks, slices.Concat(lammps, []string{"-in", "rest.in"})...)
			if rest := row.FindAllString(printed, -1); len(whole) != 6 || !slices.Equal(rest, whole[3:]) {
				s.Fatalf("want the last three figures of\n%s\nin:\n%s", strings.Join(whole, "\n"), printed)
			}
		}
	})
}

func TestSlowLAMMPSLosesARail(t *testing.T) {
	lab, rail := netlab.New(t, 2000, 2000), netlab.Rails[0]
	// The launcher keeps ranks to loopback. These have the default of ranks that a scheduler starts.
	const enter = `unset MUSTER_INTERFACES; exec ip netns exec "$0-$((MUSTER_RANK % 2))" "$@"`
	job := mpitest.Mpiexec(t, slices.Concat([]string{"-n", "4", "--merge-stderr-to-stdout", "sh", "-c", enter, lab.Name}, lammps)...)
	job.Env, job.Stderr = append(os.Environ(), variables...), os.Stderr
	input, err := job.StdinPipe()
	check(t, err)
	lines, err := job.StdoutPipe()
	check(t, err)
	check(t, job.Start())

	script := read(t, "testdata/melt.in")
	lastRun := strings.LastIndex(script, "run ")
	_, err = io.WriteString(input, script[:lastRun])
	check(t, err)
	var printed strings.Builder
	for scanner := bufio.NewScanner(lines); scanner.Scan(); {
		printed.WriteString(scanner.Text() + "\n")
		if row.MatchString(scanner.Text()) && strings.Fields(scanner.Text())[0] == "75" {
			netlab.Cutters[0].Cut(lab, rail)
			_, err = io.WriteString(input, script[lastRun:])
			check(t, err)
			check(t, input.Close())
		}
	}
	if err := job.Wait(); err != nil || !regexp.MustCompile(`rail (shunned|down).*"rail": "`+rail).MatchString(printed.String()) {
		t.Fatalf("want success and the loss of %s, got %v and:\n%s", rail, err, &printed)
	}
	wantOpenMPIsFigures(t, printed.String())
}

func TestSlowLAMMPSUnderSlurm(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	job := exec.CommandContext(ctx, "../../integration/clusters/slurm.sh", append([]string{"../../deploy/slurm/job.sbatch"}, melt...)...)
	job.Env = slices.Concat(variables, []string{
		"PATH=" + os.Getenv("PATH"), "MUSTER_ETCD=" + etcdtest.Start(t).Endpoints[0], "LD_LIBRARY_PATH=" + filepath.Join(mpitest.Prefix(t), "lib"),
	})
	wantOpenMPIsFigures(t, output(t, job))
}
