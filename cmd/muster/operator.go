package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/cmd/muster/internal/operator"
)

const abortHelp = `Abort ends a job from outside. Every rank gets ErrAborted with the reason, and "muster run" exits with
an error. It also clears away a job whose processes have all gone.

` + placesHelp

const abortExamples = `  muster abort heat --reason maintenance
  muster abort --etcd etcd.example.org:2379 heat`

func abortCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:               "abort JOB",
		Short:             "End a running job",
		Long:              abortHelp,
		Example:           abortExamples,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError(`abort takes the name of one job, as "muster status" shows it; put a reason in quotes, after --reason`)
			}
			return withJob(cmd, args[0], func(name string, job *operator.Job) error {
				outcome, err := job.Abort(cmd.Context(), cmp.Or(strings.TrimSpace(reason), "no reason given"))
				if err != nil {
					return fmt.Errorf("abort job %q: %w", name, err)
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Job %q %s.\n", name, outcome)
				return nil
			})
		},
	}
	addEtcdFlag(cmd)
	cmd.Flags().StringVar(&reason, "reason", "", "tell the ranks this `TEXT`")
	return cmd
}

const evictHelp = `Evict declares one rank failed, for good. It gets ErrFenced, and the others recover as from its death.
RANK is the number in the first column of "muster status", where a spare has one of its own.

` + placesHelp

const evictExamples = `  muster evict heat 2
  muster evict --etcd etcd.example.org:2379 heat 2`

func evictCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "evict JOB RANK",
		Short:             "Declare one rank of a running job failed",
		Long:              evictHelp,
		Example:           evictExamples,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usageError(`evict takes a job's name and one rank, as "muster status" shows them`)
			}
			rank, err := strconv.Atoi(strings.TrimSpace(args[1]))
			if err != nil || rank < 0 {
				return usageError("%q is not a rank: give the job's name, and then a number from 0", args[1])
			}
			return withJob(cmd, args[0], func(name string, job *operator.Job) error {
				if err := job.Evict(cmd.Context(), rank); err != nil {
					return fmt.Errorf("evict rank %d of job %q: %w", rank, name, err)
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Rank %d of job %q is evicted.\n", rank, name)
				return nil
			})
		},
	}
	addEtcdFlag(cmd)
	return cmd
}

// withJob acts on the one job that has this name.
func withJob(cmd *cobra.Command, name string, act func(name string, job *operator.Job) error) error {
	if name = strings.TrimSpace(name); name == "" {
		return usageError("the job's name is empty")
	}
	where, err := placesOf(cmd)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	found := map[string]*operator.Job{}
	errs, release := where.visit(cmd.Context(), name, func(ctx context.Context, p place) error {
		job, err := operator.Find(ctx, p.etcd, name)
		mu.Lock()
		defer mu.Unlock()
		// Within a job, MUSTER_ETCD names its launcher's etcd.
		if job != nil && slices.ContainsFunc(slices.Collect(maps.Values(found)), job.Is) {
			job.Close()
		} else if job != nil {
			found[p.address] = job
		}
		return err
	})
	defer release()
	for _, job := range found {
		defer job.Close()
	}
	switch addresses := slices.Sorted(maps.Keys(found)); len(addresses) {
	case 0:
		return cmp.Or(errors.Join(errs...), fmt.Errorf("there is no job %q %s", name, where))
	case 1:
		return act(name, found[addresses[0]])
	default:
		return fmt.Errorf("%d jobs are named %q: choose with --etcd %s", len(addresses), name, strings.Join(addresses, " or --etcd "))
	}
}
