package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/bench"
	"github.com/muster-ft/muster/internal/tool/launch"
)

const benchExamples = `  muster bench latency
  muster bench bandwidth -m 64K:4M --transport tcp
  muster bench allreduce agree recovery -n 8
  muster bench copy bandwidth -m 64M:64M --device cuda`

func benchHelp() string {
	var help strings.Builder
	help.WriteString("Bench measures Muster with fresh data: every cache line is written before a send and read after a\n" +
		"receive. It prints tables in the format of the OSU micro-benchmarks. It starts its own ranks, unless\n" +
		"it is itself a rank of a job. With no name it runs all of these:\n\n")
	for _, b := range bench.All {
		fmt.Fprintf(&help, "  %-10s %s (%d ranks)\n", b.Name, b.Summary, b.Ranks)
	}
	help.WriteString("\nWith --device the buffers are in a device's memory, and are checked only after the timing. It then runs:\n\n ")
	for _, b := range bench.OnDevice {
		help.WriteString(" " + b.Name)
	}
	help.WriteString("\n\nOf these, copy is the baseline: a bare copy between the device and pinned host memory.")
	return help.String()
}

type benchFlags struct {
	bench.Options
	ranks, iterations, warmup   int
	transport, profiles, driver string
	bind                        bool
}

func benchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use: "bench [NAME...]", Short: "Measure latency, bandwidth, collectives and recovery",
		Long: benchHelp(), Example: benchExamples,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.VarP(countFlag(&f.ranks, 0), "np", "n", "run `N` ranks (default: as listed above)")
	flags.StringVar(&f.transport, "transport", "", "use only the transports in `LIST` (default: all that work)")
	flags.BoolVar(&f.bind, "bind", false, bindUsage)
	flags.VarP(&f.Sizes, "message-size", "m", "double the size from MIN to MAX bytes, such as 8:64K")
	flags.VarP(countFlag(&f.iterations, 0), "iterations", "i", "time `N` iterations of each size")
	flags.VarP(countFlag(&f.warmup, 0), "warmup", "x", "run `N` iterations before timing")
	flags.VarP(countFlag(&f.Decimals, 2), "decimals", "d", "print `N` decimals")
	flags.BoolVarP(&f.Alloc, "alloc", "a", false, "take the buffers from ft.Alloc")
	flags.StringVar(&f.driver, "device", "", "keep the buffers on the first device of `DRIVER`: opencl or cuda")
	flags.BoolVarP(&f.OSU, "osu", "o", false, "use the OSU method: untouched buffers, and an untimed barrier before each collective")
	flags.BoolVarP(&f.Halfway, "halfway", "H", false, "also measure at 1.5 times each size")
	flags.VarP(countFlag(&f.Taper, 0), "taper", "t", "run fewer iterations as the size grows: half as many at `BYTES`")
	flags.VarP(countFlag(&f.Goroutines, 1), "goroutines", "g", "stream from `N` goroutines of each rank, in bandwidth and rate")
	flags.StringVar(&f.profiles, "cpuprofile", "", "write each rank's CPU profile to `DIR`/NAME-RANK.pprof")
	return cmd
}

func (f *benchFlags) run(cmd *cobra.Command, names []string) error {
	given := cmd.Flags().Changed
	if given("iterations") {
		f.Iterations = &f.iterations
	}
	if given("warmup") {
		f.Warmup = &f.warmup
	}
	selected, err := f.choose(settings.List(strings.ToLower(strings.Join(names, ","))), given("device"))
	if err != nil {
		return err
	}
	var transports []string
	if given("transport") {
		if transports, err = settings.ParseTransports(f.transport); err != nil {
			return usageError("--transport: %v", err)
		}
	}
	if os.Getenv("MUSTER_RANK") != "" {
		if f.bind {
			return usageError("--bind: these ranks have already been started, so give it to their launcher")
		}
		if selected, err = bench.InOneJob(selected, len(names) > 0); err != nil {
			return usageError("%v", err)
		}
		return f.runAsRank(cmd.Context(), selected, transports, cmd.OutOrStdout())
	}

	for i := range selected {
		if given("np") {
			selected[i].Ranks = f.ranks
		}
		if err := selected[i].Check(f.Options, selected[i].Ranks); err != nil {
			return usageError("%v", err)
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, b := range selected {
		cfg := launch.Config{Ranks: b.Ranks, Spares: b.Spares, Program: self, Args: f.arguments(b), Transports: transports, Bind: f.bind}
		if err := runJob(cmd, cfg); err != nil {
			return err
		}
	}
	return nil
}

func (f *benchFlags) choose(names []string, onDevice bool) ([]bench.Benchmark, error) {
	if onDevice {
		return f.selectOnDevice(names)
	}
	selected, err := bench.Select(names)
	if err != nil {
		return nil, usageError("%v", err)
	}
	return selected, nil
}

// arguments is the command line of a rank that runs b.
func (f *benchFlags) arguments(b bench.Benchmark) []string {
	args := []string{
		"bench", b.Name, fmt.Sprint("--decimals=", f.Decimals), fmt.Sprint("--alloc=", f.Alloc), fmt.Sprint("--halfway=", f.Halfway),
		fmt.Sprint("--taper=", f.Taper), fmt.Sprint("--goroutines=", f.Goroutines), fmt.Sprint("--osu=", f.OSU), "--cpuprofile=" + f.profiles,
	}
	if sizes := f.Sizes.String(); sizes != "" {
		args = append(args, "--message-size="+sizes)
	}
	if f.driver != "" {
		args = append(args, "--device="+f.driver)
	}
	if f.Iterations != nil {
		args = append(args, fmt.Sprint("--iterations=", f.iterations))
	}
	if f.Warmup != nil {
		args = append(args, fmt.Sprint("--warmup=", f.warmup))
	}
	return args
}

func (f *benchFlags) runAsRank(ctx context.Context, selected []bench.Benchmark, transports []string, out io.Writer) (err error) {
	if f.driver != "" {
		if f.Device, err = drivers[f.driver](0); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, f.Device.Close()) }()
	}
	var options []ft.Option
	if transports != nil {
		options = append(options, ft.WithTransports(transports...))
	}
	job, err := ft.Init(ctx, options...)
	if errors.Is(err, ft.ErrJobDone) {
		return nil // a spare that was never needed
	} else if err != nil {
		return err
	}
	defer job.Leave(ctx)
	for _, b := range selected {
		if err := f.runProfiled(ctx, b, job, out); err != nil {
			return err
		}
	}
	return job.Close(ctx)
}

func (f *benchFlags) runProfiled(ctx context.Context, b bench.Benchmark, job *ft.Job, out io.Writer) (err error) {
	if f.profiles == "" {
		return b.Run(ctx, job, f.Options, out)
	}
	if err := os.MkdirAll(f.profiles, 0o755); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(f.profiles, fmt.Sprintf("%s-%d.pprof", b.Name, job.World().Rank())))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return b.Run(ctx, job, f.Options, out)
}
