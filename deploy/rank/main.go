// Command rank is the program in the rank containers of docker-compose.yml.
//
//	rank demo          runs the workload until SIGTERM, and prints failures and recoveries
//	rank idle          keeps the container up, for muster chaos to start jobs in
//	rank record SEED   runs the workload until standard input ends, and prints every event as JSON
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/history"
	"github.com/muster-ft/muster/internal/workload"
)

// stopTimeout is how long a rank may take to finish before it counts as hung.
const stopTimeout = 15 * time.Second

var errUsage = errors.New("usage: rank demo | idle | record SEED")

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "rank:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	switch {
	case slices.Equal(args, []string{"idle"}):
		<-ctx.Done()
		return nil
	case slices.Equal(args, []string{"demo"}):
		return work(ctx, 1, narrator())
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

// work takes the end of ctx as a request to finish in good order.
func work(ctx context.Context, seed uint64, record func(history.Event)) error {
	context.AfterFunc(ctx, func() {
		time.Sleep(stopTimeout)
		debug.SetTraceback("all")
		panic("the rank is hung")
	})
	var options []ft.Option
	if os.Getenv("MUSTER_INTERFACES") == "" {
		rails, err := dataInterfaces(ctx, os.Getenv("MUSTER_ETCD"))
		if err != nil {
			return err
		}
		options = append(options, ft.WithInterfaces(rails...))
	}
	job, err := ft.Init(ctx, options...)
	if err != nil {
		return err
	}
	return workload.Run(context.WithoutCancel(ctx), job, workload.Config{Seed: seed, Stop: ctx.Done(), Record: record})
}

// narrator prints the events that a person would watch for.
func narrator() func(history.Event) {
	var members []int
	return func(e history.Event) {
		switch e.Kind {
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
