package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

func TestExportsOfTheLaunchersVariablesAreObeyed(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t).Endpoints[0]
	program := append([]string{"sh", "-c", `echo "<$MUSTER_JOB $MUSTER_ETCD>"; exec "$@"`, "sh"}, scripted("close")...)
	prepare(t, "-n 2 -x MUSTER_JOB=heat -x MUSTER_ETCD="+etcd, program...).begin().ends(0, "<heat "+etcd+">")
	prepare(t, `-n 2 --job heat -x MUSTER_JOB="heat"`, program...).begin().ends(0, "<heat unix:")
	prepare(t, "-n 2 -x MUSTER_JOB", program...).under("export MUSTER_JOB=heat").begin().ends(0, "<heat unix:").without("muster: ")
	prepare(t, "-n 2", program...).under("export MUSTER_JOB=heat").begin().ends(0, "<run-", "MUSTER_JOB is set, but")
}

func TestEveryFlagTakesDurationsAsTyped(t *testing.T) {
	t.Parallel()
	const flags = "-n 1 --timeout 1m30 --grace 1M30 --lease-ttl 1m30 --kill 0@1m30 --stop 0@0:01:30 --term 0@90"
	prepare(t, flags, "sh", "-c", "echo ttl $MUSTER_LEASE_TTL").begin().
		ends(0, "ttl 1m30s", "--kill 0@1m30s had", "--stop 0@1m30s had", "--term 0@1m30s had")
}

func TestRunSaysWhatToDoInstead(t *testing.T) {
	t.Parallel()
	for args, advice := range map[string]string{
		"-hostfile hosts -n 2 true":               "run has no -hostfile: it starts ranks on this host only",
		"-n 2 --machinefile=hosts true":           "this host only",
		"-np 2 -H a,b true":                       "this host only",
		"-n 2 --bind-to core true":                "taskset",
		"--oversubscribe -n 2 true":               "leave it out",
		"-n 2 -mca btl tcp true":                  "--transport",
		"-n 1 true : -n 2 false":                  "chooses by MUSTER_RANK",
		"-np 1 echo a : true":                     "chooses by MUSTER_RANK",
		"-n 2 -x MUSTER_SIZE=3 true":              "use -n",
		"-n 2 -x MUSTER_RANK=1 true":              "sets MUSTER_RANK itself",
		"-n 2 --job a -x MUSTER_JOB=b true":       "contradicts --job",
		"-n 2 --job= true":                        "no name",
		"-n 2 --grace soon true":                  "such as 3s",
		"-n 2 --term 2@1s true":                   "ranks are 0 to 1",
		"-n 2 -x MUSTER_TRANSPORTS=udp true":      "udp",
		"-n 2 --output-filename logs --job a cat": "--output-dir",
	} {
		if got := prepare(t, args).begin().ends(2, advice).text(); strings.Count(got, "\n") != 1 {
			t.Errorf("%s: got %q, want one line", args, got)
		}
	}
}

func TestAProgramKeepsItsOwnColonsAndFlags(t *testing.T) {
	t.Parallel()
	prepare(t, "-n 1 echo -d : -f 1 -hostfile").begin().ends(0, "-d : -f 1 -hostfile\n")
	prepare(t, "-n 1 -- echo a : -n 2").begin().ends(0, "a : -n 2\n")
}

func TestExportsThatAgreeWithTheLauncherAreAccepted(t *testing.T) {
	t.Parallel()
	prepare(t, "-x MUSTER_SIZE=2 -x MUSTER_RANK -x MUSTER_SPARE=0 -n 2", "sh", "-c", `echo "$MUSTER_RANK of $MUSTER_SIZE."`).begin().
		ends(0, "0 of 2.", "1 of 2.")
}

func TestTheOutputDirectoryMayBeginWithATilde(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	job := prepare(t, "-n 1 --output-dir=~/logs echo hello")
	job.Dir, job.Env = t.TempDir(), append(job.Env, "HOME="+home)
	job.begin().ends(0)
	if got, err := os.ReadFile(home + "/logs/rank-0.out"); string(got) != "hello\n" {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestErrorsOfTheLibraryDoNotStutter(t *testing.T) {
	t.Parallel()
	job := prepare(t, "latency")
	job.Args[1], job.Env = "bench", append(job.Env, "MUSTER_RANK=first")
	if got := job.begin().ends(1, "muster: Init").text(); strings.Count(got, "muster: ") != 1 {
		t.Errorf("got %q", got)
	}
}

func TestAJobsNameIsItsOwnUntilItEnds(t *testing.T) {
	t.Parallel()
	for _, etcd := range []string{"private", "external"} {
		t.Run(etcd, func(t *testing.T) {
			t.Parallel()
			flags := "-n 1 --job a/b"
			if etcd == "external" {
				flags += " --etcd " + etcdtest.Start(t).Endpoints[0]
			}
			first := prepare(t, flags, scripted("compute")...).begin()
			rank := first.pids(1)[0]
			another := func() *watched {
				job := prepare(t, flags, scripted("close")...)
				job.Env = first.Env
				return job.begin()
			}
			another().ends(1, `"a/b"`, "a job of that name is running")
			first.signal(syscall.SIGKILL)
			first.ends(-1)
			awaitState(t, "XZ", rank)
			another().ends(0)
		})
	}
}
