package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/host/env"
	"github.com/muster-ft/muster/internal/host/prefault"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/launch"
)

const runHelp = `Run starts N copies of PROGRAM on this host as the ranks of one job, and keeps the survivors
running whatever happens to the others. PROGRAM is an executable, or a Go package or file that is
built first. Everything after PROGRAM is passed to it.

The exit status is 0 when a rank saw the job to its end and exited 0, none exited non-zero of its
own accord, the job was not aborted, and no output was lost. Ranks that were killed or fenced while
others went on, and spares that were never needed, do not count.`

const runExamples = `  muster run -n 4 ./examples/heat
  muster run -n 4 --kill 2@1s ./examples/heat -out heat.png
  muster run -n 4 --spares 1 --respawn 10 --kill 2@1s ./examples/heat
  muster run -n 4 --job heat --grace 30s --output-dir logs ./examples/heat
  muster run -n 4 --checkpoints saved --checkpoint-every 10m ./examples/heat
  muster run -n 8 --transport tcp --tag-output -x MUSTER_LOG=info ./solver`

const bindUsage = "bind each rank and spare to its own share of the cores"

// runFlags holds the flags as they were typed.
type runFlags struct {
	ranks, spares, respawns                   int
	kills, terms, stops, exports              []string
	job, etcd, transport, leaseTTL, outputDir string
	checkpoints, checkpointEvery              string
	failureTimeout                            string
	timeout, grace                            time.Duration
	tagOutput, bind                           bool
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:                   "run -n N [flags] PROGRAM [ARG...]",
		Short:                 "Run a job on this host",
		Long:                  runHelp,
		Example:               runExamples,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := f.config(cmd, args)
			if err != nil {
				return err
			}
			f.warn(cmd)
			return runJob(cmd, cfg)
		},
	}
	f.define(cmd)
	return cmd
}

func (f *runFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.VarP(countFlag(&f.ranks, 0), "np", "n", "run `N` ranks (also -np)")
	flags.StringVar(&f.job, "job", "", "call the job `NAME`, for status, abort and evict (default: a random one)")
	flags.Var(countFlag(&f.spares, 0), "spares", "start `K` more processes, which wait to replace failed ranks")
	flags.Var(countFlag(&f.respawns, 0), "respawn", "start a new spare after each failure, at most `K` times")
	flags.BoolVar(&f.bind, "bind", false, bindUsage)
	flags.StringArrayVar(&f.kills, "kill", nil, "SIGKILL a rank after the job has formed, as `RANK@DELAY`; repeatable")
	flags.StringArrayVar(&f.terms, "term", nil, "SIGTERM a rank after the job has formed, as `RANK@DELAY`; repeatable")
	flags.StringArrayVar(&f.stops, "stop", nil, "SIGSTOP a rank after the job has formed, as `RANK@DELAY`; repeatable")
	flags.StringVar(&f.etcd, "etcd", "", "use the etcd at these comma-separated `ENDPOINTS` (default: a private one)")
	flags.StringVar(&f.transport, "transport", "", "use only the transports in `LIST` (default: all that work)")
	flags.StringVar(&f.leaseTTL, "lease-ttl", "", "suspect a rank that has been silent for `DURATION` (default 3s)")
	flags.StringVar(&f.failureTimeout, "failure-timeout", "", "convict a rank whose heartbeats stop for `DURATION`, at least 100ms")
	flags.Var(durationFlag(&f.timeout, 0), "timeout", "end the job after `DURATION`, with exit status 110")
	flags.Var(durationFlag(&f.grace, launch.DefaultGrace), "grace", "give ranks `DURATION` from SIGTERM, or an abort, to SIGKILL")
	flags.StringVar(&f.checkpoints, "checkpoints", "", "keep checkpoints in `DIR`, or s3://BUCKET/PREFIX, and resume from there")
	flags.StringVar(&f.checkpointEvery, "checkpoint-every", "", "leave at least `DURATION` between two writes of a checkpoint")
	flags.StringVar(&f.outputDir, "output-dir", "", "append each rank's output to `DIR`/rank-N.out and rank-N.err")
	flags.BoolVar(&f.tagOutput, "tag-output", false, "begin each line of output with its rank")
	flags.StringArrayVarP(&f.exports, "export", "x", nil, "give the ranks a variable, as `VAR[=VALUE]`; repeatable")
}

func (f *runFlags) warn(cmd *cobra.Command) {
	for _, sentence := range slices.Concat(overriddenVariables(cmd), f.doubtsOnCheckpoints(), f.doubtsOnFailureTimeout()) {
		launch.PrintError(cmd.ErrOrStderr(), errors.New(sentence))
	}
}

// postponeCollection keeps the few megabytes of garbage that etcd starts with from taking a core from the starting ranks.
var postponeCollection = sync.OnceFunc(func() {
	usual := debug.SetGCPercent(-1)
	time.AfterFunc(time.Second, func() { debug.SetGCPercent(usual) })
})

var catchSignals = sync.OnceValue(launch.CatchSignals)

func runJob(cmd *cobra.Command, cfg launch.Config) error {
	cfg.Signals = catchSignals()
	postponeCollection()
	prefault.Heap()
	cfg.Stdin, cfg.Stdout, cfg.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if code, err := launch.Run(cmd.Context(), cfg); code != 0 {
		return exitError{code: code, cause: err}
	}
	return nil
}

func (f *runFlags) config(cmd *cobra.Command, args []string) (cfg launch.Config, err error) {
	given := cmd.Flags().Changed
	if len(args) == 0 {
		return cfg, usageError("no program to run: try muster run -n N PROGRAM")
	}
	if cmd.ArgsLenAtDash() != 0 {
		if err := refuseMPMD(args); err != nil {
			return cfg, err
		}
	}
	if !given("np") {
		return cfg, usageError("the number of ranks is missing: put -n N before the program")
	}
	exported, err := applyExports(cmd, f.exports, f.ranks)
	if err != nil {
		return cfg, usageError("-x: %v", err)
	}
	cfg = launch.Config{
		Ranks: f.ranks, Spares: f.spares, Respawns: f.respawns, Program: args[0], Args: args[1:], Env: exported,
		Etcd: f.etcd, Timeout: f.timeout, TagOutput: f.tagOutput, Bind: f.bind,
		Grace: max(f.grace, time.Nanosecond), // zero would be the default
	}
	for _, flag := range []struct {
		name  string
		parse func() error
	}{
		{"etcd", func() (err error) { _, err = settings.EtcdConfig(f.etcd); return }},
		{"transport", func() (err error) { cfg.Transports, err = settings.ParseTransports(f.transport); return }},
		{"lease-ttl", func() (err error) { cfg.LeaseTTL, err = settings.ParseLeaseTTL(f.leaseTTL); return }},
		{"failure-timeout", func() error { return f.exportFailureTimeout(&cfg) }},
		{"job", func() (err error) { cfg.Name, err = parseJobName(f.job); return }},
		{"output-dir", func() (err error) { cfg.OutputDir, err = nonEmpty(env.ExpandHome(f.outputDir), "directory"); return }},
		{"checkpoints", func() error { return f.exportCheckpoints(&cfg) }},
		{"checkpoint-every", func() error { return f.exportCheckpointEvery(&cfg) }},
		{"term", func() (err error) { cfg.Faults, err = appendFaults(cfg.Faults, f.terms, syscall.SIGTERM); return }},
		{"kill", func() (err error) { cfg.Faults, err = appendFaults(cfg.Faults, f.kills, syscall.SIGKILL); return }},
		{"stop", func() (err error) { cfg.Faults, err = appendFaults(cfg.Faults, f.stops, syscall.SIGSTOP); return }},
	} {
		if !given(flag.name) {
			continue
		}
		if err := flag.parse(); err != nil {
			return cfg, usageError("--%s: %v", flag.name, err)
		}
	}
	return cfg, nil
}

func (f *runFlags) exportFailureTimeout(cfg *launch.Config) error {
	_, err := settings.ParseFailureTimeout(f.failureTimeout)
	cfg.Env = append(cfg.Env, "MUSTER_FAILURE_TIMEOUT="+f.failureTimeout)
	return err
}

// doubtsOnFailureTimeout has a sentence for a bare number that may be meant as milliseconds. As seconds it lengthens
// the lease too, so a frozen rank would be found far later than with no timeout.
func (f *runFlags) doubtsOnFailureTimeout() []string {
	const leastMilliseconds = 100
	text := settings.Unquote(cmp.Or(f.failureTimeout, settings.Variable("MUSTER_FAILURE_TIMEOUT")))
	if n, err := strconv.Atoi(text); err == nil && n >= leastMilliseconds {
		return []string{fmt.Sprintf("a failure timeout of %d means %[1]d seconds: for milliseconds, give %[1]dms", n)}
	}
	return nil
}

func (f *runFlags) exportCheckpoints(cfg *launch.Config) error {
	place, err := nonEmpty(settings.Unquote(f.checkpoints), "directory")
	cfg.Env = append(cfg.Env, "MUSTER_CHECKPOINTS="+place)
	return err
}

// doubtsOnCheckpoints has a sentence for a no that may be meant as a directory, such as the number of an array's first task.
func (f *runFlags) doubtsOnCheckpoints() []string {
	if place := settings.Unquote(f.checkpoints); len(place) == 1 && settings.ParseCheckpoints(place) == "" {
		return []string{fmt.Sprintf("--checkpoints %s means off, so nothing is stored: for a directory of that name, give ./%[1]s", place)}
	}
	return nil
}

func (f *runFlags) exportCheckpointEvery(cfg *launch.Config) error {
	every, err := settings.ParseCheckpointEvery(f.checkpointEvery)
	cfg.Env = append(cfg.Env, "MUSTER_CHECKPOINT_EVERY="+every.String())
	return err
}

// appendFaults reads the values of one flag, each of which may be a list.
func appendFaults(faults []launch.Fault, lists []string, sig syscall.Signal) ([]launch.Fault, error) {
	for spec := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		rankText, delayText, _ := strings.Cut(spec, "@")
		rank, rankErr := strconv.Atoi(strings.TrimSpace(rankText))
		delay, delayErr := settings.ParseDuration(delayText)
		if rankErr != nil || delayErr != nil {
			return nil, fmt.Errorf("%q is not RANK@DELAY, such as 2@1s", spec)
		}
		faults = append(faults, launch.Fault{Rank: rank, Signal: sig, Delay: delay})
	}
	return faults, nil
}

// parseJobName gives the name that ranks will read from their variable.
func parseJobName(text string) (string, error) {
	name := settings.Unquote(text)
	if settings.Unquote(name) != name {
		return "", fmt.Errorf("%s has more than one pair of quotes", text)
	}
	return nonEmpty(name, "name")
}

func nonEmpty(text, what string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", fmt.Errorf("no %s is given", what)
	}
	return text, nil
}
