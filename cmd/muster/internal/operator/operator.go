// Package operator ends a job, or convicts one of its ranks, from outside. It acts through etcd alone.
package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/tool/status"
)

// patience bounds an order to an etcd that has been seen to answer.
const patience = 15 * time.Second

// Job is a run that has been found.
type Job struct {
	name   string
	client *clientv3.Client
	run    *roster.Roster
}

// Find returns nil if this etcd has no such job.
func Find(ctx context.Context, etcd clientv3.Config, name string) (*Job, error) {
	client, run, err := roster.Connect(ctx, etcd, name)
	if err != nil {
		return nil, err
	}
	if run == nil {
		return nil, client.Close()
	}
	return &Job{name, client, run}, nil
}

// Close drops the connection.
func (j *Job) Close() { _ = j.client.Close() }

// Is reports whether both are one run, reached by two ways.
func (j *Job) Is(other *Job) bool { return slices.Equal(j.run.Run, other.run.Run) }

// Abort ends the job, and says what it did.
func (j *Job) Abort(ctx context.Context, reason string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	before, err := status.Read(ctx, j.name, j.run)
	if err != nil {
		return "", explain(err)
	}
	if before.State == status.Finished || before.State == status.Aborted {
		// Whoever should have removed it may have died.
		if !j.run.Launcher.Local() || j.run.Launcher.Gone() {
			err = etcdclient.Retry(ctx, j.run.RemoveIfLeaseless)
		}
		if err == nil && before.State == status.Finished {
			err = errors.New("it has already finished")
		}
		return "had already been aborted", explain(err)
	}
	end := roster.End{Aborted: true, Member: roster.Operator, Reason: fault.Clip(reason)}
	attempts := 0
	err = etcdclient.Retry(ctx, func(ctx context.Context) error {
		attempts++
		return j.run.Conclude(ctx, end)
	})
	switch {
	case errors.Is(err, rpctypes.ErrNoSpace):
		// A full etcd still deletes, and the loss of its record aborts a job too.
		return "is aborted, but etcd has no space to tell its ranks why", explain(etcdclient.Retry(ctx, j.run.Remove))
	case attempts > 1 && over(err): // by an attempt whose answer was lost
	case err != nil:
		return "", explain(err)
	}
	if !j.launcherMayLive(&before) {
		// The watches deliver the end before the deletion.
		_ = etcdclient.Retry(ctx, j.run.Remove) // the members try too, and so does the next job of this name
	}
	return "is aborted", nil
}

// launcherMayLive reports whether somebody still needs the run's keys, and will remove them.
func (j *Job) launcherMayLive(job *status.Job) bool {
	if j.run.Launcher.Local() {
		return !j.run.Launcher.Gone()
	}
	return j.run.Owned && job.State != status.Abandoned
}

// Evict convicts the member that `muster status` shows under this number. One that has not joined is no longer waited for.
func (j *Job) Evict(ctx context.Context, member int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	job, err := status.Read(ctx, j.name, j.run)
	if err != nil {
		return explain(err)
	}
	if err := objection(&job, member); err != nil {
		return err
	}
	var stands fault.Cause
	err = etcdclient.Retry(ctx, func(ctx context.Context) (err error) {
		stands, err = j.run.Evict(ctx, member)
		return err
	})
	switch {
	case err != nil:
		return explain(err)
	case stands != fault.Evicted:
		return fmt.Errorf("it has already failed (%v)", stands)
	case !j.run.Owned:
		_ = etcdclient.Retry(ctx, j.run.RemoveIfAllFailed) // the next job of this name would do it too
	}
	return nil
}

func objection(job *status.Job, member int) error {
	i := slices.IndexFunc(job.Members, func(m status.Member) bool { return m.Number == member })
	if last := job.Members[len(job.Members)-1].Number; i < 0 && member < last {
		return errors.New("it failed long ago")
	} else if i < 0 {
		return fmt.Errorf("its ranks and spares are numbered from 0 to %d", last)
	}
	if job.Members[i].State != status.Failed {
		return nil
	}
	advice := ""
	for _, m := range job.Members {
		if m.State != status.Failed && m.AdmittedAs != nil && *m.AdmittedAs == member {
			advice = fmt.Sprintf("; the spare that was admitted as rank %d has the number %d", member, m.Number)
		}
	}
	return fmt.Errorf("it has already failed (%s)%s", job.Members[i].Cause, advice)
}

func over(err error) bool { return errors.Is(err, roster.ErrGone) || errors.Is(err, roster.ErrEnded) }

func explain(err error) error {
	switch refusal := etcdclient.Refusal(err); {
	case refusal != nil:
		return refusal
	case over(err):
		return roster.ErrEnded
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("etcd has stopped answering, so the order may or may not take effect")
	}
	return err
}
