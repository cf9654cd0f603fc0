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
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/settings"
	"github.com/muster-ft/muster/internal/status"
)

const statusHelp = `Status shows each job's ranks and spares, their hosts and rails, who has failed and why, and what
each blocked rank waits for. It names the ranks that hold the others up.

It finds your own "muster run" jobs on this host, and those in the etcd that MUSTER_ETCD or else
ETCDCTL_ENDPOINTS names. With --etcd it looks only there.`

const statusExamples = `  muster status
  muster status --etcd etcd.example.org:2379 heat
  muster status --json | jq '.[].holdups'`

func statusCommand() *cobra.Command {
	var endpoints, wait string
	var asJSON bool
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
			q := statusQuery{job: strings.TrimSpace(strings.Join(args, "")), local: !cmd.Flags().Changed("etcd")}
			if err := q.parse(endpoints, wait); err != nil {
				return err
			}
			jobs, err := q.survey(cmd.Context())
			switch {
			case len(jobs) > 0:
			case err != nil:
				return err
			case q.job != "":
				return fmt.Errorf("there is no job %q %s", q.job, q.where())
			case !asJSON:
				fmt.Fprintf(cmd.OutOrStdout(), "There is no job %s.\n", q.where())
			}
			return errors.Join(err, printJobs(cmd.OutOrStdout(), jobs, asJSON))
		},
	}
	cmd.Flags().StringVar(&endpoints, "etcd", "", "look only in the etcd at these comma-separated `ENDPOINTS`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array of jobs")
	cmd.Flags().StringVar(&wait, "wait", "2s", "give the ranks this `DURATION` to answer")
	return cmd
}

// statusQuery says where to look, and for what.
type statusQuery struct {
	job      string // empty for all
	local    bool
	external clientv3.Config
	patience time.Duration
}

func (q *statusQuery) parse(endpoints, wait string) (err error) {
	// It is typed as a lease period is, and becomes part of one.
	if q.patience, err = settings.ParseLeaseTTL(wait); err != nil {
		return usageError("--wait: %q is not a duration such as 2s, above zero and within a day", wait)
	}
	if q.local {
		s := settings.Settings{Identity: settings.Identity{Job: "status", Size: 2}}
		if err := s.FillFromEnvironment(); err != nil {
			return usageError("%v", err)
		}
		q.external = s.Etcd
	} else if q.external, err = settings.EtcdConfig(endpoints); err != nil {
		return usageError("--etcd: %v", err)
	}
	return nil
}

func (q *statusQuery) where() string {
	var places []string
	if q.local {
		places = append(places, `under "muster run" on this host`)
	}
	if q.external.Endpoints != nil {
		places = append(places, "in etcd at "+strings.Join(q.external.Endpoints, ","))
	}
	return strings.Join(places, " or ")
}

// survey asks everywhere at once, so that an etcd which is down hides nothing that is in another.
func (q *statusQuery) survey(ctx context.Context) ([]status.Job, error) {
	var (
		surveys sync.WaitGroup
		mu      sync.Mutex
		jobs    = []status.Job{}
		errs    []error
	)
	look := func(etcd clientv3.Config, job, prefix string) {
		found, err := status.Survey(ctx, etcd, job, q.patience)
		mu.Lock()
		defer mu.Unlock()
		if jobs = append(jobs, found...); err != nil {
			errs = append(errs, fmt.Errorf("%s%w", prefix, err))
		}
	}
	var launchers []status.Launcher
	if q.local {
		launchers = status.Launchers()
	}
	for _, l := range launchers {
		defer l.Close()
		if cmp.Or(q.job, l.Job) == l.Job {
			surveys.Go(func() { look(clientv3.Config{Endpoints: []string{l.Endpoint}}, l.Job, "the launcher of "+l.Job+": ") })
		}
	}
	if q.external.Endpoints != nil {
		surveys.Go(func() { look(q.external, q.job, "") })
	}
	surveys.Wait()
	slices.SortFunc(jobs, func(a, b status.Job) int { return cmp.Compare(a.Name, b.Name) })
	// Within a job, MUSTER_ETCD names its launcher's etcd.
	return slices.CompactFunc(jobs, func(a, b status.Job) bool { return a.Name == b.Name }), errors.Join(errs...)
}

func printJobs(w io.Writer, jobs []status.Job, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(jobs)
	}
	for i, job := range jobs {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if err := job.WriteTable(w); err != nil {
			return err
		}
	}
	return nil
}
