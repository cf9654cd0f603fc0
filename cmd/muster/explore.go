package main

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/cmd/muster/internal/explore"
	"github.com/muster-ft/muster/cmd/muster/internal/mpiexec"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/launch"
)

const exploreHelp = `Explore tests a program's recovery. It runs the job without faults, and counts the messages of each
rank. Then it runs it again for each rank and each message, and kills that rank with SIGKILL right
after that message. Each run must exit 0 in time, lose no other rank, and print the same lines on
standard output, in any order and any number of times.

The job is started as by muster mpiexec, and takes its flags, so the program may be in Go, C, Fortran
or Python. The exit status is 0 if every run passed, 2 for a bad flag, and otherwise 1.`

const exploreExamples = `  muster explore -n 4 ./solver
  muster explore -n 4 --spares 1 --compare 'checksum .*' python3 stencil.py
  muster explore -n 8 --ranks 0,5-7 --messages 100- --sample 200 ./solver
  muster explore --at 2@17 -n 4 ./solver`

// exploreGrace is short because a run that has hung, or been aborted, has failed already.
const exploreGrace = time.Second

type exploreFlags struct {
	job                        runFlags
	output                     answerFlags
	ranks, messages, at, reset string
	sample, seed               int
	keepGoing, strict          bool
}

func exploreCommand() *cobra.Command {
	var f exploreFlags
	cmd := &cobra.Command{
		Use:                   "explore [flags] PROGRAM [ARG...]",
		Short:                 "Kill each rank of a program at each of its messages, and compare the output",
		Long:                  exploreHelp,
		Example:               exploreExamples,
		DisableFlagsInUseLine: true,
		DisableFlagParsing:    true,
		RunE:                  f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.ranks, "ranks", "", "kill only the ranks in `LIST`, such as 0,2-3")
	flags.StringVar(&f.messages, "messages", "", "kill only after the messages in `LIST`, such as 0-20,100-")
	flags.Var(countFlag(&f.sample, 0), "sample", "try only `N` of the kill points, chosen at random")
	flags.Var(countFlag(&f.seed, 0), "seed", "choose them with the seed `N` (default: a random one)")
	flags.StringVar(&f.at, "at", "", "try only the kill point `RANK@MESSAGE`, and show all of that run's output")
	flags.BoolVar(&f.keepGoing, "keep-going", false, "do not stop at the first run that fails")
	f.output.define(cmd)
	flags.BoolVar(&f.strict, "strict", false, "want a rank's lines even if it is killed too late for the others to know")
	flags.StringVar(&f.reset, "reset", "", "run the shell's `COMMAND` before each run, to remove what the last one wrote")
	f.job.define(cmd)
	flags.Lookup("timeout").Usage = "count a run as hung after `DURATION` (default: 10s more than five runs without faults)"
	flags.Lookup("checkpoints").Usage = "give each run its own copy of `DIR` for checkpoints"
	flags.Lookup("output-dir").Usage = "keep the output of each run that fails in `DIR`/RANK@MESSAGE"
	f.job.grace, flags.Lookup("grace").DefValue = exploreGrace, exploreGrace.String()
	return cmd
}

func (f *exploreFlags) run(cmd *cobra.Command, args []string) error {
	line, err := mpiexec.Parse(args, lookupIn(cmd))
	if err == nil && len(line.Apps) > 0 && namesMpiexec(line.Apps[0].Program) { // a job's line, pasted whole
		at := slices.IndexFunc(args, namesMpiexec)
		line, err = mpiexec.Parse(slices.Concat(args[:max(at, 0)], args[at+1:]), lookupIn(cmd))
	}
	switch {
	case err != nil:
		return usageError("%s", strings.ReplaceAll(err.Error(), "mpiexec ", "muster explore "))
	case line.Help, line.Version:
		return cmd.Help()
	}
	cfg := explore.Config{Report: cmd.OutOrStdout()}
	if cfg.Job, err = f.job.lineConfig(cmd, line); err != nil {
		return err
	}
	if err := f.read(cmd, &cfg); err != nil {
		return usageError("%v", err)
	}
	if input, isFile := cmd.InOrStdin().(*os.File); isFile && !line.NoInput {
		cfg.Input = input
	}
	cfg.Replay = func(k settings.KillPoint) string {
		return shellWords(slices.Concat([]string{os.Args[0], "explore", "--at", k.String()}, args))
	}
	ending := make(chan os.Signal, 1)
	launch.NotifyOfEnding(ending)
	cfg.Ending, cfg.Job.Signals = ending, catchSignals()
	if code, err := explore.Run(cmd.Context(), cfg); code != 0 {
		return exitError{code: code, cause: err}
	}
	return nil
}

func (f *exploreFlags) read(cmd *cobra.Command, cfg *explore.Config) error {
	given := cmd.Flags().Changed
	if given("sample") && f.sample < 1 {
		return errors.New("--sample: it must be at least 1")
	}
	if !given("seed") {
		f.seed = int(rand.Int32())
	}
	cfg.Sample, cfg.Seed, cfg.KeepGoing, cfg.Strict, cfg.Reset = f.sample, f.seed, f.keepGoing, f.strict, f.reset
	return cmp.Or(
		readGiven(cmd, &cfg.Ranks, "ranks", explore.ParseRanges),
		readGiven(cmd, &cfg.Messages, "messages", explore.ParseRanges),
		readGiven(cmd, &cfg.At, "at", settings.ParseKillPoint),
		f.output.readAnswer(&cfg.Answer),
	)
}

func readGiven[T any](cmd *cobra.Command, value *T, name string, read func(string) (T, error)) (err error) {
	if flag := cmd.Flags().Lookup(name); flag.Changed {
		if *value, err = read(flag.Value.String()); err != nil {
			return usageError("--%s: %v", name, err)
		}
	}
	return nil
}
