// Command rank is the program in the rank containers of docker-compose.yml.
//
//	rank demo          runs the workload until SIGTERM, and prints failures and recoveries
//	rank record SEED   runs the workload until standard input ends, and prints every event as JSON
//	rank solve         runs a solver with checkpoints until SIGTERM; a restarted rank rejoins it
//	    -pause D       between steps
//	    -wait D        for a failed rank to be restarted, before going on without it
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/muster-ft/muster/deploy/rank/internal/workload"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
	"github.com/muster-ft/muster/internal/tool/campaign/solver"
)

// stopTimeout is how long a rank may take to finish before it counts as hung.
const stopTimeout = 15 * time.Second

var errUsage = errors.New("usage: rank demo | record SEED | solve [-pause D] [-wait D]")

func main() {
	// ErrJobDone ends a restarted rank that the job never took back.
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, ft.ErrJobDone) {
		fmt.Fprintln(os.Stderr, "rank:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	switch {
	case slices.Equal(args, []string{"demo"}):
		return work(ctx, 1, narrator())
	case len(args) > 0 && args[0] == "solve":
		return solve(ctx, args[1:])
	case len(args) == 2 && args[0] == "record":
		seed, err := strconv.ParseUint(args[1], 10, 64)
		if err != nil {
			return errUsage
		}
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
		out := json.NewEncoder(os.Stdout)
		return work(ctx, seed, func(e history.Event) {
			if out.Encode(e) != nil {
				stop()
			}
		})
	}
	return errUsage
}

func work(ctx context.Context, seed uint64, record func(history.Event)) error {
	job, err := join(ctx)
	if err != nil {
		return err
	}
	return workload.Run(context.WithoutCancel(ctx), job, workload.Config{Seed: seed, Stop: ctx.Done(), Record: record})
}

func solve(ctx context.Context, args []string) error {
	cfg := solver.Config{Stop: ctx.Done(), Output: os.Stdout}
	flags := flag.NewFlagSet("solve", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.DurationVar(&cfg.Pause, "pause", 100*time.Millisecond, "")
	flags.DurationVar(&cfg.ReplaceWait, "wait", time.Minute, "")
	if flags.Parse(args) != nil || flags.NArg() > 0 {
		return errUsage
	}
	job, err := join(ctx)
	if err != nil {
		return err
	}
	return solver.Run(context.WithoutCancel(ctx), job, cfg)
}

// join takes the end of ctx as a request to finish in good order.
func join(ctx context.Context) (*ft.Job, error) {
	context.AfterFunc(ctx, func() {
		time.Sleep(stopTimeout)
		debug.SetTraceback("all")
		panic("the rank is hung")
	})
	return ft.Init(ctx)
}

// narrator prints the events that a person would watch for.
func narrator() func(history.Event) {
	var members []int
	return func(e history.Event) {
		switch e.Kind {
		case history.Joined:
			fmt.Println("joined")
		case history.Verdict:
			fmt.Printf("rank %d has failed: %s\n", e.Peer, e.Text)
		case history.Shrunk:
			if !slices.Equal(members, e.Ranks) {
				members = e.Ranks
				fmt.Println("working with", history.Name("rank", members))
			}
		case history.Closed:
			fmt.Println("closed")
		default:
		}
	}
}
