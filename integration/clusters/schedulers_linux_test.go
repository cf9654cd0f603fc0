//go:build slow

package clusters

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

// need installs Debian's packages if the program is missing.
func need(t *testing.T, program string, packages ...string) {
	if _, err := exec.LookPath(program); err == nil {
		return
	}
	for _, args := range [][]string{{"update", "-q"}, append([]string{"install", "-qy", "--no-install-recommends"}, packages...)} {
		apt := exec.CommandContext(t.Context(), "apt-get", args...)
		apt.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		if output, err := apt.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", apt, err, output)
		}
	}
}

// localEtcd is on a Unix socket, which a process in another network namespace reaches too.
func localEtcd(t *testing.T, more ...string) []string {
	return append(more, "MUSTER_ETCD="+etcdtest.Start(t).Endpoints[0], "MUSTER_LOG=info")
}

// isolated gives a command a network with only loopback, since a launcher listens on every interface.
func isolated(command ...string) []string {
	return append([]string{"unshare", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}, command...)
}

// findRank returns the process of this test's own heat that has a variable.
func findRank(t *testing.T, variable string) int {
	for _, dir := range must(filepath.Glob("/proc/[0-9]*"))(t) {
		if program, _ := os.Readlink(dir + "/exe"); program != heat {
			continue
		}
		if variables, _ := os.ReadFile(dir + "/environ"); slices.Contains(strings.Split(string(variables), "\x00"), variable) {
			return must(strconv.Atoi(filepath.Base(dir)))(t)
		}
	}
	t.Fatalf("no rank has %s", variable)
	return 0
}

func killRank(t *testing.T, job *process, variable string) {
	job.await("step 100 of 300 on 4 ranks")
	check(t, syscall.Kill(findRank(t, variable), syscall.SIGKILL))
	job.awaitVerdict()
}

const recovered = "recovered from the loss of ranks [2]: 3 left"

func TestSlowSlurm(t *testing.T) {
	need(t, "/usr/sbin/slurmctld", "slurmctld", "slurmd", "slurm-client", "munge")
	picture, open := newGate(t)
	job := start(t, localEtcd(t), append([]string{"./slurm.sh", "../../deploy/slurm/job.sbatch"}, small(picture)...)...)
	killRank(t, job, "SLURM_PROCID=2")
	open()
	job.wait(128+int(syscall.SIGKILL), "task 2: Killed", recovered, answer)
}

func TestSlowOpenMPI(t *testing.T) {
	need(t, "mpirun.openmpi", "openmpi-bin")
	mpirun := func(picture string, flags ...string) *process {
		command := isolated("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "plm_rsh_agent", "false", "-n", "4")
		return start(t, localEtcd(t, "HOME="+t.TempDir()), slices.Concat(command, flags, small(picture))...)
	}
	mpirun(os.DevNull).wait(0, "on 4 ranks", answer)

	picture, open := newGate(t)
	job := mpirun(picture, "--enable-recovery")
	killRank(t, job, "OMPI_COMM_WORLD_RANK=2")
	open()
	job.wait(0, recovered, answer)
}

func TestSlowMPICH(t *testing.T) {
	need(t, "mpirun.mpich", "mpich")
	command := isolated("mpirun.mpich", "-localhost", "127.0.0.1", "-n", "4")
	start(t, localEtcd(t, "MUSTER_JOB=hydra"), append(command, small(os.DevNull)...)...).wait(0, "on 4 ranks", answer)
}
