//go:build slow

package clusters

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// inSlurm runs one of Slurm's commands in the namespaces that slurm.sh has made, where its job is number 1.
func inSlurm(t *testing.T, slurm *process, command ...string) string {
	t.Helper()
	enter := []string{"--target", strconv.Itoa(slurm.cmd.Process.Pid), "--mount", "--net", "--uts"}
	cmd := exec.CommandContext(t.Context(), "nsenter", append(enter, command...)...)
	cmd.Env = []string{"SLURM_CONF=/run/slurm/slurm.conf", "PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestSlowSlurmRequeue(t *testing.T) {
	need(t, "/usr/sbin/slurmctld", "slurmctld", "slurmd", "slurm-client", "munge")
	// Each run reads its number of steps from a file, so that only the last has an end.
	steps := filepath.Join(t.TempDir(), "steps")
	check(t, os.WriteFile(steps, []byte("1000000000"), 0o600))
	command := []string{"/bin/sh", "-c", `exec "$@" -steps "$(cat "$0")"`, steps, heat, "-width=400", "-height=300", "-checkpoint=10", "-out=" + os.DevNull}
	job := start(t, localEtcd(t, "MUSTER_CHECKPOINTS="+t.TempDir()), append([]string{"./slurm.sh", "../../deploy/slurm/job.sbatch"}, command...)...)

	progress := regexp.MustCompile(`heat: step (\d+) of`)
	computed := func() (steps []int) {
		for _, match := range progress.FindAllStringSubmatch(job.printed(), -1) {
			steps = append(steps, must(strconv.Atoi(match[1]))(t))
		}
		return steps
	}
	awaitRequeue := func() (lastStep int) {
		await(t, "a requeue", func() bool { return inSlurm(t, job, "squeue", "--noheader", "--format=%T") == "PENDING" })
		// The run is over, but slurm.sh may have yet to pass on its last lines.
		written := inSlurm(t, job, "cat", "/run/slurm/output")
		job.await(written)
		return slices.Max(computed())
	}
	rerun := func(step int) {
		// Slurm would wait two minutes, and refuses a run in the very second in which the last one ended.
		inSlurm(t, job, "scontrol", "update", "JobId=1", "StartTime=now+2")
		job.await(fmt.Sprintf("resuming from step %d of an earlier job", step))
	}

	// The warning of the time limit. A task's earlier death must not hide the status that asks for a requeue.
	job.await("step 20 of")
	check(t, syscall.Kill(findRank(t, "SLURM_PROCID=2"), syscall.SIGKILL))
	job.await(recovered)
	before := len(computed())
	inSlurm(t, job, "scancel", "--batch", "--signal=USR1", "1")
	step := awaitRequeue()
	rerun(step)

	// A preemption with no grace: Slurm requeues the job, and ends it.
	job.await(fmt.Sprintf("step %d of", step+10))
	inSlurm(t, job, "scontrol", "requeue", "1")
	step = awaitRequeue()
	check(t, os.WriteFile(steps, []byte(strconv.Itoa(step+25)), 0o600))
	rerun(step)

	serial := start(t, nil, command...)
	serial.wait(0, "checksum ")
	job.wait(0, regexp.MustCompile(`checksum \w+`).FindString(serial.printed()))
	if after := computed()[before:]; !slices.IsSorted(after) || len(slices.Compact(slices.Clone(after))) != len(after) {
		t.Errorf("a step was repeated: %v", after)
	}
	if strings.Contains(job.printed(), "truncated") {
		t.Error("a run has replaced the output of the one before")
	}
}
