package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/cmd/muster/internal/report"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
	"github.com/muster-ft/muster/internal/tool/campaign/nemesis"
)

const chaosHelp = `Chaos starts a three-member etcd and a container for each rank, on several make-believe machines. It injects
faults into a job there, judges each run, writes an HTML report and removes the containers. It needs
Docker with Compose, nft, nsenter and root.

Without a PROGRAM the job is a built-in workload of five ranks, whose history is checked against
Muster's promises. That needs Go and a checkout of Muster.

PROGRAM is a Linux executable, or a Go package or file that is built first. Everything after it is
passed to it. It is first run without faults. After each fault, the ranks that the fault spared must
exit 0 in time, and the standard output must have the same lines, in any order.

The exit status is 0 when every run passed. A run in which no fault landed fails.

Faults (those marked * take up to 80 s, and run only when named, or as "long" or "all"; "single" leaves
out those marked + too, which can cost ranks of several machines):
`

const chaosExamples = `  muster chaos
  muster chaos --fault kill,pause --runs 20
  muster chaos --runs 200 --parallel 4 --seed 1
  muster chaos -n 4 --fault kill,lose-machine ./examples/heat -steps 40000
  muster chaos --input mesh.dat --compare ^residual.* ./solver mesh.dat`

// Each cluster takes two networks, and Docker's default address pools hold about thirty.
const (
	maxParallel = 8
	maxRuns     = 100_000
)

type chaosFlags struct {
	faults         []string
	runs, parallel int
	seed           uint64
	out, source    string
	failureTimeout string
	keep           bool
	timeout        time.Duration
	program        programFlags
}

// seed is a flag's seed as people type it. The stock flag refuses spaces, and reads 010 as 8.
type seed uint64

func (s *seed) Set(text string) error {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil {
		n, err = strconv.ParseUint(strings.TrimSpace(text), 0, 64) // such as 0x2a
	}
	if err != nil {
		return errors.New("it is not a whole number from 0 up")
	}
	*s = seed(n)
	return nil
}

func (s *seed) String() string { return strconv.FormatUint(uint64(*s), 10) }
func (*seed) Type() string     { return "uint" }

func chaosCommand() *cobra.Command {
	var f chaosFlags
	cmd := &cobra.Command{
		Use:                   "chaos [flags] [PROGRAM [ARG...]]",
		DisableFlagsInUseLine: true,
		Short:                 "Inject faults into a job in containers, and check what it did",
		Long:                  chaosHelp + faultList(),
		Example:               chaosExamples,
		RunE: func(cmd *cobra.Command, args []string) error {
			campaign, err := f.campaign(cmd, args)
			if err != nil {
				return err
			}
			return f.run(cmd, campaign, args)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.StringArrayVar(&f.faults, "fault", nil, "take the faults in `LIST` in turn (default: short, or single for a program)")
	flags.Var(countFlag(&f.runs, 0), "runs", "make `N` runs (default: one of each fault)")
	flags.Var((*seed)(&f.seed), "seed", "give the runs consecutive seeds from `N` (default: random)")
	flags.Var(countFlag(&f.parallel, 2), "parallel", "share the runs among `N` clusters")
	flags.StringVar(&f.out, "out", "chaos-report", "write index.html, and the histories and logs of failed runs, to `DIR`")
	flags.BoolVar(&f.keep, "keep", false, "write the histories and logs of all runs")
	flags.StringVar(&f.source, "source", ".", "build the built-in workload from the checkout that holds `DIR`")
	flags.Var(durationFlag(&f.timeout, 0), "timeout", "count a job as hung after `DURATION` (default: 20s, or for a program 30s more than 5 times its own time)")
	flags.StringVar(&f.failureTimeout, "failure-timeout", "", "have the ranks convict one whose heartbeats stop for `DURATION`")
	f.program.define(cmd)
	cmd.AddCommand(containerCommands()...)
	return cmd
}

func faultList() string {
	var list strings.Builder
	for _, s := range nemesis.Scenarios {
		if s.Long {
			s.Name += " *"
		} else if s.Wide {
			s.Name += " +"
		}
		fmt.Fprintf(&list, "  %-17s%s\n", s.Name, s.About)
	}
	return list.String()
}

func (f *chaosFlags) campaign(cmd *cobra.Command, args []string) (c nemesis.Campaign, err error) {
	given := cmd.Flags().Changed
	names := settings.List(strings.Join(f.faults, ","))
	if !given("fault") {
		if names = []string{"short"}; len(args) > 0 {
			names = []string{"single"}
		}
	}
	scenarios, err := nemesis.Select(names)
	if !given("runs") {
		f.runs = len(scenarios)
	}
	if !given("seed") {
		f.seed = rand.Uint64N(1e6)
	}
	switch {
	case err != nil:
		return c, usageError("--fault: %v", err)
	case len(scenarios) == 0:
		return c, usageError("--fault: no fault is named")
	case f.runs < 1 || f.runs > maxRuns:
		return c, usageError("--runs: %d is not between 1 and %d", f.runs, maxRuns)
	case f.parallel < 1 || f.parallel > maxParallel:
		return c, usageError("--parallel: %d is not between 1 and %d", f.parallel, maxParallel)
	case given("timeout") && f.timeout == 0:
		return c, usageError("--timeout: it must be more than 0, or a job that hangs would never fail")
	}
	c = nemesis.Campaign{Plans: nemesis.Plans(scenarios, f.seed, f.runs), Parallel: f.parallel, Timeout: f.timeout}
	if given("failure-timeout") {
		timeout, err := settings.ParseFailureTimeout(f.failureTimeout)
		if err != nil {
			return c, usageError("--failure-timeout: %v", err)
		}
		for i, plan := range c.Plans {
			c.Plans[i].Scenario = plan.Scenario.Under(timeout)
		}
		c.Variables = []string{"MUSTER_FAILURE_TIMEOUT=" + f.failureTimeout}
	}
	if c.Program, err = f.program.read(cmd, args); err != nil {
		return c, err
	}
	rest := f.replayed(cmd, args)
	for i := range c.Plans {
		c.Plans[i].Rest = rest
	}
	if c.Program == nil {
		if c.Source, err = cluster.FindSource(f.source); err != nil {
			return c, usageError("%v: name one with --source, or a program to run", err)
		}
	}
	return c, nil
}

// replayed returns what a replay needs beside its fault and its seed, for a shell to read.
func (f *chaosFlags) replayed(cmd *cobra.Command, args []string) string {
	var words []string
	if f.timeout > 0 {
		words = []string{"--timeout", f.timeout.String()}
	}
	if f.failureTimeout != "" {
		words = append(words, "--failure-timeout", f.failureTimeout)
	}
	return shellWords(slices.Concat(words, f.program.typed(cmd), args))
}

func (f *chaosFlags) run(cmd *cobra.Command, campaign nemesis.Campaign, args []string) error {
	// SIGPIPE too, so that a reader that goes away does not leave the containers behind.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if campaign.Program != nil {
		dir, err := os.MkdirTemp("", "muster-chaos-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		if err := findExecutables(ctx, campaign.Program, args[0], dir); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(f.out, 0o777); err != nil {
		return err
	}
	cmd.SetOut(cmd.OutOrStdout())
	summary := &report.Report{Planned: f.runs, Began: time.Now(), Layout: campaign.Layout(), Program: shellWords(args)}
	campaign.Status = func(line string) { cmd.PrintErrln("muster:", line) }
	campaign.Finished = func(result nemesis.Result) { f.announce(cmd, summary, result) }
	campaign.Rehearsed = func(result nemesis.Result) {
		if len(result.Problems()) > 0 {
			cmd.Println("FAIL without faults")
		}
		f.explain(cmd, result)
	}

	err := campaign.Run(ctx)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if len(summary.Runs) == 0 {
		return err
	}
	var page bytes.Buffer
	index := filepath.Join(f.out, "index.html")
	cmd.Println()
	err = errors.Join(err, summary.WriteText(cmd.OutOrStdout()), summary.WriteHTML(&page))
	err = errors.Join(err, os.WriteFile(index, page.Bytes(), 0o666))
	cmd.Printf("\n%d passed, %d failed, in %v. The report is %s\n",
		summary.Passed(), summary.Failed(), time.Since(summary.Began).Round(time.Second), index)
	if err == nil && summary.Failed() > 0 {
		return exitError{code: 1}
	}
	return err
}

// announce adds a result to the report and prints it.
func (f *chaosFlags) announce(cmd *cobra.Command, summary *report.Report, result nemesis.Result) {
	run, state := summary.Add(result), "ok"
	if !run.Passed() {
		state = "FAIL"
	}
	cmd.Printf("[%*d/%d] %-4s %-13s seed %d  %s\n",
		len(strconv.Itoa(f.runs)), len(summary.Runs), f.runs, state, run.Scenario.Name, run.Seed, run.Story())
	if f.explain(cmd, result); !run.Passed() {
		cmd.Println("    replay:", run.Replay())
	}
}

// explain says why a run failed, if it did, and saves what it left.
func (f *chaosFlags) explain(cmd *cobra.Command, result nemesis.Result) {
	problems := result.Problems()
	for _, problem := range problems {
		cmd.Println("   ", problem)
	}
	if slices.ContainsFunc(result.Violations, func(v history.Violation) bool { return v.Checker == nemesis.RightOutput }) {
		cmd.Println("    --compare, --ignore and --expect say which output counts")
	}
	if len(problems) == 0 && !f.keep {
		return
	}
	if dir, err := result.Save(f.out); err != nil {
		cmd.PrintErrln("muster:", err)
	} else if len(problems) > 0 {
		cmd.Println("    history and logs:", dir)
	}
}
