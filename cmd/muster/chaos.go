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
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/cluster"
	"github.com/muster-ft/muster/internal/nemesis"
	"github.com/muster-ft/muster/internal/report"
)

const chaosHelp = `Chaos builds the cluster of docker-compose.yml (five ranks and a three-member etcd), injects faults
into a job that runs on it, checks each run's history, writes an HTML report and removes the cluster.
It needs a checkout of Muster, Go, Docker with Compose, nft, nsenter and root.

The exit status is 0 when every run passed. A run in which no fault landed fails.

Faults (those marked * take up to 80 s, and run only when named, or as "long" or "all"):
`

const chaosExamples = `  muster chaos
  muster chaos --fault kill,pause --runs 20
  muster chaos --runs 200 --parallel 4 --seed 1`

// Each cluster takes three networks, and Docker's default address pools hold about thirty.
const (
	maxParallel = 8
	maxRuns     = 100_000
)

type chaosFlags struct {
	faults         []string
	runs, parallel int
	seed           uint64
	out, source    string
	keep           bool
}

func chaosCommand() *cobra.Command {
	var f chaosFlags
	cmd := &cobra.Command{
		Use:     "chaos",
		Short:   "Inject faults into a job in containers, and check what it did",
		Long:    chaosHelp + faultList(),
		Example: chaosExamples,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError("unexpected argument %q: name faults with --fault", args[0])
			}
			campaign, err := f.campaign(cmd.Flags().Changed)
			if err != nil {
				return err
			}
			return f.run(cmd, campaign)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.faults, "fault", []string{"short"}, "take the faults in `LIST` in turn")
	flags.Var(countFlag(&f.runs, 0), "runs", "make `N` runs (default: one of each fault)")
	flags.Uint64Var(&f.seed, "seed", 0, "give the runs consecutive seeds from `N` (default: random)")
	flags.Var(countFlag(&f.parallel, 2), "parallel", "share the runs among `N` clusters")
	flags.StringVar(&f.out, "out", "chaos-report", "write index.html, and the histories and logs of failed runs, to `DIR`")
	flags.BoolVar(&f.keep, "keep", false, "write the histories and logs of all runs")
	flags.StringVar(&f.source, "source", ".", "build from the checkout that holds `DIR`")
	return cmd
}

func faultList() string {
	var list strings.Builder
	for _, s := range nemesis.Scenarios {
		if s.Long {
			s.Name += " *"
		}
		fmt.Fprintf(&list, "  %-17s%s\n", s.Name, s.About)
	}
	return list.String()
}

func (f *chaosFlags) campaign(given func(flag string) bool) (c nemesis.Campaign, err error) {
	scenarios, err := nemesis.Select(f.faults)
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
	}
	source, err := cluster.FindSource(f.source)
	if err != nil {
		return c, usageError("%v: name one with --source", err)
	}
	return nemesis.Campaign{Source: source, Plans: nemesis.Plans(scenarios, f.seed, f.runs), Parallel: f.parallel}, nil
}

func (f *chaosFlags) run(cmd *cobra.Command, campaign nemesis.Campaign) error {
	if err := os.MkdirAll(f.out, 0o777); err != nil {
		return err
	}
	// SIGPIPE too, so that a reader that goes away does not leave the containers behind.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	cmd.SetOut(cmd.OutOrStdout())
	summary := &report.Report{Planned: f.runs, Began: time.Now()}
	campaign.Status = func(line string) { cmd.PrintErrln("muster:", line) }
	campaign.Finished = func(result nemesis.Result) { f.announce(cmd, summary, result) }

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
	for _, problem := range run.Problems {
		cmd.Println("   ", problem)
	}
	if run.Passed() && !f.keep {
		return
	}
	if dir, err := result.Save(f.out); err != nil {
		cmd.PrintErrln("muster:", err)
	} else if !run.Passed() {
		cmd.Printf("    history and logs: %s\n    replay: %s\n", dir, run.Replay())
	}
}
