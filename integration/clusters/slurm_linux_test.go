package clusters

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The Slurm of the slow tests is from before OOMKillStep, so a script stands in for srun.
func TestOneTaskOutOfMemoryEndsNoOther(t *testing.T) {
	const usual = "--no-kill --kill-on-bad-exit=0 --wait=0 --mpi=none "
	for help, want := range map[string]string{
		"  --oom-kill-step[=0|1]": usual + "--oom-kill-step=0 ./heat -out a",
		"  --overcommit":          usual + "./heat -out a",
	} {
		dir := t.TempDir()
		srun := `if [ "$1" = --help ]; then echo "$HELP"; else echo "$*."; fi`
		check(t, os.WriteFile(filepath.Join(dir, "srun"), []byte("#!/bin/sh\n"+srun+"\n"), 0o700))
		start(t, []string{"HELP=" + help}, "env", "PATH="+dir, "/bin/sh", "../../deploy/slurm/job.sbatch", "./heat", "-out", "a").wait(0, want+".")
	}
}

func TestOnlyARunningJobThatHasRetiredToStorageIsRequeued(t *testing.T) {
	dir := t.TempDir()
	for name, script := range map[string]string{
		"srun": `[ "$1" = --help ] || { echo "log $MUSTER_LOG"; exit $STATUS; }`, "squeue": `echo $STATE`, "scontrol": `echo "$*"`,
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	for _, test := range []struct {
		status             int
		state, checkpoints string
		requeued           bool
	}{{143, "RUNNING", "saved", true}, {143, "COMPLETING", "saved", false}, {143, "RUNNING", "", false}, {137, "RUNNING", "saved", false}} {
		variables := []string{"SLURM_JOB_ID=7", fmt.Sprint("STATUS=", test.status), "STATE=" + test.state, "MUSTER_CHECKPOINTS=" + test.checkpoints}
		job := start(t, variables, "env", "PATH="+dir, "/bin/sh", "../../deploy/slurm/job.sbatch", "./heat")
		if job.wait(test.status, "log error"); strings.Contains(job.printed(), "requeue 7") != test.requeued {
			t.Errorf("%+v: it printed %q", test, job.printed())
		}
	}
}
