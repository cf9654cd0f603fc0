package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// MaxOutput bounds what is kept of each stream of a rank.
const MaxOutput = 64 << 20

// Progress is what can be seen of a user's program from outside. A zero time has not come yet.
type Progress struct {
	// Formed and Ended are when etcd said so of the job.
	Formed, Ended history.Time
	Ranks         []Fate
}

// A Fate is what has become of a rank.
type Fate struct {
	Convicted, Exited history.Time
	Cause             fault.Cause
	Status            int
}

// A ProgramJob is the image's program, running in the rank containers. It is followed through etcd,
// so the program need not log or do anything else for its sake.
type ProgramJob struct {
	*Job
	client   *clientv3.Client
	watcher  sync.WaitGroup
	outputs  []Output
	progress Progress // under Job.mu, as revision is
	revision int64
}

// StartProgram starts a rank in each container, with further variables of the form NAME=VALUE. Stop
// must be called, even after an error.
func (c *Cluster) StartProgram(ctx context.Context, name string, variables, args []string) (_ *ProgramJob, err error) {
	j := &ProgramJob{Job: &Job{cluster: c}, outputs: make([]Output, len(c.Ranks)), progress: Progress{Ranks: make([]Fate, len(c.Ranks))}}
	if j.client, err = connect(c.Etcd...); err != nil {
		return j, err
	}
	if j.revision, err = j.latest(ctx); err != nil {
		return j, err
	}
	// All keys are watched, so that every revision brings a change and CatchUp knows when it has.
	changes := j.client.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(j.revision+1))
	j.watcher.Go(func() { j.follow(changes) })

	argv := slices.Concat([]string{musterPath, "chaos", "__rank", c.image.program}, args)
	read := func(rank int, stdout io.Reader) { _, _ = io.Copy(&j.outputs[rank], stdout) }
	return j, j.start(ctx, name, variables, argv, read, func(rank, status int) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.progress.Ranks[rank].Exited, j.progress.Ranks[rank].Status = history.Now(), status
	})
}

func (j *ProgramJob) latest(ctx context.Context) (revision int64, err error) {
	err = persist(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		reply, err := j.client.Get(ctx, "health")
		if err == nil {
			revision = reply.Header.Revision
		}
		return err
	})
	return revision, err
}

func (j *ProgramJob) follow(changes clientv3.WatchChan) {
	var onlooker roster.Onlooker
	for reply := range changes {
		j.mu.Lock()
		for _, change := range reply.Events {
			j.revision = change.Kv.ModRevision
			switch e, ok := onlooker.Interpret(change); {
			case !ok:
			case e.Kind == roster.Formed && j.progress.Formed == 0:
				j.progress.Formed = history.Now()
			case e.Kind == roster.Ended:
				j.progress.Ended = history.Now()
			case e.Kind == roster.Convicted && e.Member < len(j.progress.Ranks):
				j.progress.Ranks[e.Member].Convicted, j.progress.Ranks[e.Member].Cause = history.Now(), e.Cause
			}
		}
		j.mu.Unlock()
	}
}

// Progress returns what has been seen so far.
func (j *ProgramJob) Progress() Progress {
	j.mu.Lock()
	defer j.mu.Unlock()
	p := j.progress
	p.Ranks = slices.Clone(p.Ranks)
	return p
}

// CatchUp returns when Progress has all that etcd has. The watch falls behind while members are down.
func (j *ProgramJob) CatchUp(ctx context.Context) error {
	latest, err := j.latest(ctx)
	if err != nil {
		return err
	}
	return persist(ctx, func() error {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.revision < latest {
			return fmt.Errorf("the watch on etcd is stuck at revision %d of %d", j.revision, latest)
		}
		return nil
	})
}

// Stop has the ranks that still run print their goroutines and exit. It returns the standard output
// and the standard error of each.
func (j *ProgramJob) Stop(ctx context.Context) (outputs, logs []string, err error) {
	logs, err = j.Job.Stop(ctx)
	if j.client != nil {
		if closeErr := j.client.Close(); !errors.Is(closeErr, context.Canceled) {
			err = errors.Join(err, closeErr)
		}
	}
	j.watcher.Wait()
	for rank := range j.outputs {
		outputs = append(outputs, j.outputs[rank].String())
	}
	return outputs, logs, err
}
