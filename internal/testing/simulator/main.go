// Command simulator runs whole nodes of Muster, from the production source, on a simulated clock, network and
// etcd. A seed decides everything about a run. docs/simulator.md describes it.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/testing/simulator/scenario"
)

// options are the command's flags.
type options struct {
	campaign
	planted, cover bool
	scale          scaling
}

func main() {
	var o options
	cmd := &cobra.Command{
		Use: "simulator", Short: "Run simulated jobs with faults, and check the six promises", Args: cobra.NoArgs, SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("seed") && !cmd.Flags().Changed("runs") {
				o.runs = 1
			}
			return o.run(cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.Uint64Var(&o.first, "seed", 1, "the first seed; without --runs, the only one")
	flags.Uint64Var(&o.runs, "runs", 1000, "how many seeds to play")
	flags.StringVar(&o.program, "program", "", "play only this kind of job: "+strings.Join(scenario.Programs, ", "))
	flags.IntVar(&o.workers, "parallel", runtime.NumCPU(), "how many to play at once")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "print the faults, etcd's writes and the ranks' logs")
	flags.StringVar(&o.bug, "bug", "", "plant this bug")
	flags.BoolVar(&o.planted, "planted", false, "plant each bug in turn, and fail unless all are caught")
	flags.BoolVar(&o.cover, "cover", false, "report the share of each package's statements that the runs reach")
	flags.IntSliceVar(&o.scale.sizes, "scale", nil, "play one large job of each of these sizes, and print what a member costs")
	flags.IntVar(&o.scale.PerHost, "per-host", 8, "with --scale, the members on each host")
	flags.IntVar(&o.scale.Lost, "lose", 128, "with --scale, how many die at once")
	flags.BoolVar(&o.scale.Silent, "silent", false, "with --scale, they are whole hosts whose kernels say nothing")
	flags.StringVar(&o.scale.profiles, "profile", "", "with --scale, write profiles of the CPU and the heap to this directory")
	cmd.MarkFlagsMutuallyExclusive("planted", "bug", "cover", "scale")
	cmd.MarkFlagsMutuallyExclusive("scale", "runs")
	cmd.MarkFlagsMutuallyExclusive("scale", "program")
	if cmd.Execute() != nil {
		os.Exit(1)
	}
}

func (o *options) check() error {
	switch {
	case o.runs == 0 || o.first+o.runs < o.first:
		return fmt.Errorf("--runs %d from seed %d is no range of seeds", o.runs, o.first)
	case o.workers < 1:
		return errors.New("--parallel must be at least 1")
	case o.program != "" && !slices.Contains(scenario.Programs, o.program):
		return fmt.Errorf("there is no program %q; the programs are %s", o.program, strings.Join(scenario.Programs, ", "))
	case o.bug != "" && !slices.Contains(bugNames(), o.bug):
		return fmt.Errorf("there is no bug %q; the bugs are %s", o.bug, strings.Join(bugNames(), ", "))
	}
	return o.scale.check()
}

func (o *options) run(out io.Writer) (err error) {
	if err := o.check(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "simulator")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	b := builder{dir: dir, cover: o.cover}
	if o.planted || o.bug != "" {
		b.bugs = bugs
	}
	if o.worker, err = b.build(); err != nil {
		return err
	}
	switch {
	case o.scale.sizes != nil:
		o.scale.Seed = o.first
		return o.scale.report(o.worker, o.verbose, out)
	case o.planted:
		return o.hunt(bugs, out)
	case o.cover:
		o.coverDir = dir
		return errors.Join(o.report(out), reportCoverage(dir, out))
	}
	return o.report(out)
}
