package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/status"
)

const statusHelp = `Status shows each job's ranks and spares, their hosts and rails, who has failed and why, and what
each blocked rank waits for. It names the ranks that hold the others up.

` + placesHelp

const statusExamples = `  muster status
  muster status --etcd etcd.example.org:2379 heat
  muster status --all heat
  muster status --json | jq '.[].holdups'`

func statusCommand() *cobra.Command {
	var wait string
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:               "status [JOB]",
		Short:             "Show running jobs, and what their ranks wait for",
		Long:              statusHelp,
		Example:           statusExamples,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usageError("status takes one job at most, but got %q too", args[1])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			// It is typed as a lease period is, and becomes part of one.
			patience, err := settings.ParseLeaseTTL(wait)
			if err != nil {
				return usageError("--wait: %q is not a duration such as 2s, above zero and within a day", wait)
			}
			where, err := placesOf(cmd)
			if err != nil {
				return err
			}
			name := strings.TrimSpace(strings.Join(args, ""))
			jobs, err := surveyJobs(cmd.Context(), where, name, patience)
			switch {
			case len(jobs) > 0:
			case err != nil:
				return err
			case name != "":
				return fmt.Errorf("there is no job %q %s", name, where)
			case !asJSON:
				fmt.Fprintf(cmd.OutOrStdout(), "There is no job %s.\n", where)
			}
			return errors.Join(err, printJobs(cmd.OutOrStdout(), jobs, asJSON, all))
		},
	}
	addEtcdFlag(cmd)
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list past members too, as --json always does")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array of jobs")
	cmd.Flags().StringVar(&wait, "wait", "2s", "give the ranks this `DURATION` to answer")
	return cmd
}

// surveyJobs describes the jobs of this name or, if it is empty, all.
func surveyJobs(ctx context.Context, where places, name string, patience time.Duration) ([]status.Job, error) {
	var mu sync.Mutex
	jobs := []status.Job{}
	errs, release := where.visit(ctx, name, func(ctx context.Context, p place) error {
		found, err := status.Survey(ctx, p.etcd, p.job, patience)
		mu.Lock()
		defer mu.Unlock()
		jobs = append(jobs, found...)
		return err
	})
	release()
	slices.SortFunc(jobs, func(a, b status.Job) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Run, b.Run)) })
	// Within a job, MUSTER_ETCD names its launcher's etcd.
	return slices.CompactFunc(jobs, func(a, b status.Job) bool { return a.Run == b.Run }), errors.Join(errs...)
}

func printJobs(w io.Writer, jobs []status.Job, asJSON, all bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(jobs)
	}
	for i, job := range jobs {
		if i > 0 {
			fmt.Fprintln(w)
		}
		write := job.WriteTable
		if all {
			write = job.WriteFullTable
		}
		if err := write(w); err != nil {
			return err
		}
	}
	return nil
}
