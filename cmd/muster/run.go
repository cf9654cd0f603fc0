package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/launch"
	"github.com/muster-ft/muster/internal/settings"
)

const runHelp = `Run starts N copies of PROGRAM on this host as the ranks of one job, and keeps the survivors
running whatever happens to the others. PROGRAM is an executable, or a Go package or file that is
built first. Everything after PROGRAM is passed to it.

The exit status is 0 when at least one rank exited 0 and none exited non-zero of its own accord.
Ranks that were killed by a signal or fenced, and spares that were never needed, do not count.`

const runExamples = `  muster run -n 4 ./examples/heat
  muster run -n 4 --kill 2@1s ./examples/heat -out heat.png
  muster run -n 4 --spares 1 --respawn 10 --kill 2@1s ./examples/heat
  muster run -n 8 --transport tcp --tag-output -x MUSTER_LOG=info ./solver`

// runFlags holds the flags as they were typed.
type runFlags struct {
	ranks, spares, respawns            int
	kills, stops, exports              []string
	etcd, transport, leaseTTL, timeout string
	tagOutput                          bool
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
			cfg, err := f.config(cmd.Flags().Changed, args)
			if err != nil {
				return err
			}
			return runJob(cmd, cfg)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.VarP(countFlag(&f.ranks, 0), "np", "n", "run `N` ranks (also -np)")
	flags.Var(countFlag(&f.spares, 0), "spares", "start `K` more processes, which wait to replace failed ranks")
	flags.Var(countFlag(&f.respawns, 0), "respawn", "start a new spare after each failure, at most `K` times")
	flags.StringArrayVar(&f.kills, "kill", nil, "SIGKILL a rank after the job has formed, as `RANK@DELAY`; repeatable")
	flags.StringArrayVar(&f.stops, "stop", nil, "SIGSTOP a rank after the job has formed, as `RANK@DELAY`; repeatable")
	flags.StringVar(&f.etcd, "etcd", "", "use the etcd at these comma-separated `ENDPOINTS` (default: a private one)")
	flags.StringVar(&f.transport, "transport", "", "use only the transports in `LIST` (default: all that work)")
	flags.StringVar(&f.leaseTTL, "lease-ttl", "", "suspect a rank that has been silent for `DURATION` (default 3s)")
	flags.StringVar(&f.timeout, "timeout", "", "end the job after `DURATION`, with exit status 110")
	flags.BoolVar(&f.tagOutput, "tag-output", false, "begin each line of output with its rank")
	flags.StringArrayVarP(&f.exports, "export", "x", nil, "give the ranks a variable, as `VAR[=VALUE]`; repeatable")
	return cmd
}

// postponeCollection keeps the few megabytes of garbage that etcd starts with from taking a core from the starting ranks.
var postponeCollection = sync.OnceFunc(func() {
	usual := debug.SetGCPercent(-1)
	time.AfterFunc(time.Second, func() { debug.SetGCPercent(usual) })
})

func runJob(cmd *cobra.Command, cfg launch.Config) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer signal.Stop(signals)
	cfg.Signals = signals
	postponeCollection()
	cfg.Stdin, cfg.Stdout, cfg.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if code, err := launch.Run(cmd.Context(), cfg); code != 0 {
		return exitError{code: code, cause: err}
	}
	return nil
}

func (f runFlags) config(given func(flag string) bool, args []string) (launch.Config, error) {
	cfg := launch.Config{Ranks: f.ranks, Spares: f.spares, Respawns: f.respawns, Etcd: f.etcd, TagOutput: f.tagOutput}
	if len(args) == 0 {
		return cfg, usageError("no program to run: try muster run -n N PROGRAM")
	}
	if !given("np") {
		return cfg, usageError("the number of ranks is missing: put -n N before the program")
	}
	cfg.Program, cfg.Args = args[0], args[1:]
	for _, flag := range []struct {
		name  string
		parse func() error
	}{
		{"etcd", func() (err error) { _, err = settings.EtcdConfig(f.etcd); return }},
		{"transport", func() (err error) { cfg.Transports, err = settings.ParseTransports(f.transport); return }},
		{"lease-ttl", func() (err error) { cfg.LeaseTTL, err = settings.ParseLeaseTTL(f.leaseTTL); return }},
		{"timeout", func() (err error) { cfg.Timeout, err = parseDuration(f.timeout); return }},
		{"export", func() (err error) { cfg.Env, err = parseExports(f.exports); return }},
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

// parseDuration also takes a bare number of seconds, as mpirun's --timeout does.
func parseDuration(text string) (time.Duration, error) {
	compact := strings.ToLower(strings.Join(strings.Fields(text), ""))
	if _, err := strconv.ParseFloat(compact, 64); err == nil {
		compact += "s"
	}
	duration, err := time.ParseDuration(compact)
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 500ms or 2s", text)
	}
	return duration, nil
}

func appendFaults(faults []launch.Fault, specs []string, sig syscall.Signal) ([]launch.Fault, error) {
	for _, spec := range specs {
		rankText, delayText, _ := strings.Cut(spec, "@")
		rank, rankErr := strconv.Atoi(strings.TrimSpace(rankText))
		delay, delayErr := parseDuration(delayText)
		if rankErr != nil || delayErr != nil {
			return nil, fmt.Errorf("%q is not RANK@DELAY, such as 2@1s", spec)
		}
		faults = append(faults, launch.Fault{Rank: rank, Signal: sig, Delay: delay})
	}
	return faults, nil
}

// parseExports needs no entry for a bare name, because ranks inherit the whole environment.
func parseExports(specs []string) (env []string, err error) {
	for _, spec := range specs {
		name, _, assigned := strings.Cut(spec, "=")
		if name == "" {
			return nil, fmt.Errorf("%q is not VAR or VAR=VALUE", spec)
		}
		if assigned {
			env = append(env, spec)
		}
	}
	return env, nil
}

// acceptSingleDashNP rewrites mpirun's -np, which the flag parser would read as "-n p".
// It leaves flags' values and the program's arguments alone.
func acceptSingleDashNP(root *cobra.Command, args []string) []string {
	if len(args) == 0 || args[0] != "run" {
		return args
	}
	run, _, err := root.Find(args[:1])
	if err != nil {
		return args
	}
	args = slices.Clone(args)
	for i := 1; i < len(args) && strings.HasPrefix(args[i], "-") && args[i] != "--"; i++ {
		if args[i] == "-np" || strings.HasPrefix(args[i], "-np=") {
			args[i] = "-" + args[i]
		}
		flag := run.Flags().Lookup(strings.TrimPrefix(args[i], "--"))
		if len(args[i]) == len("-n") {
			flag = run.Flags().ShorthandLookup(args[i][1:])
		}
		if takesValue := flag != nil && flag.NoOptDefVal == ""; takesValue {
			i++
		}
	}
	return args
}
