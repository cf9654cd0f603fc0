package nemesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
)

// A Campaign is a series of runs. Its callbacks are called one at a time.
type Campaign struct {
	// Source is the checkout to build the built-in workload from, unless there is a Program.
	Source  string
	Program *Program
	Plans   []Plan
	// Parallel is the number of clusters that share the runs.
	Parallel int
	// Timeout is how long the built-in workload gets for a verdict or a recovery, and a Program for its
	// exit after the last fault. Zero stands for Patience, or for a limit that the run without faults decides.
	Timeout time.Duration
	// Variables are NAME=VALUE entries for all ranks.
	Variables []string
	// Status takes a line about each step of setting up and clearing away.
	Status func(string)
	// Finished takes each result. A run that ctx interrupted has none.
	Finished func(Result)
	// Rehearsed takes the Program's run without faults. If that failed, no other follows.
	Rehearsed func(Result)
}

// ErrRehearsal says that the Program fails even without faults.
var ErrRehearsal = errors.New("the program fails without faults")

// Layout returns the shape of each cluster.
func (c Campaign) Layout() cluster.Layout {
	if c.Program != nil {
		return c.Program.Layout
	}
	return cluster.Standard
}

func (c Campaign) build(ctx context.Context) (*cluster.Image, error) {
	if p := c.Program; p != nil {
		return cluster.Pack(ctx, p.Muster, p.Path, p.Inputs)
	}
	return cluster.Build(ctx, c.Source)
}

// Run builds the image, starts the clusters, plays the plans and removes all that it made.
// A run that fails is a Result and no error.
func (c Campaign) Run(ctx context.Context) error {
	c.Status("building the image")
	image, err := c.build(ctx)
	if err != nil {
		return err
	}
	errs := make([]error, min(c.Parallel, len(c.Plans)))
	clusters := make([]*cluster.Cluster, len(errs))
	each := func(step func(i int) error) {
		var wg sync.WaitGroup
		for i := range clusters {
			wg.Go(func() { errs[i] = errors.Join(errs[i], step(i)) })
		}
		wg.Wait()
	}

	// No run begins before all the clusters are up, or ends after one goes down: both load the host.
	c.Status(fmt.Sprintf("starting %d etcd members and %d ranks on %d machines with %s, %d at a time",
		cluster.Members, c.Layout().Ranks, c.Layout().Machines, image.Compose(), len(clusters)))
	each(func(i int) (err error) {
		if clusters[i], err = image.Up(ctx, i, c.Layout()); err == nil {
			clusters[i].Variables = c.Variables
		}
		return err
	})
	q := &queue{Campaign: c}
	if c.Program != nil && errors.Join(errs...) == nil {
		errs[0] = q.rehearse(ctx, clusters[0])
	}
	if errors.Join(errs...) == nil {
		each(func(i int) error { return q.serve(ctx, clusters[i]) })
	}
	c.Status("removing the containers and the image")
	each(func(i int) error {
		if clusters[i] == nil {
			return nil
		}
		return clusters[i].Down(ctx)
	})
	return errors.Join(errors.Join(errs...), image.Remove(ctx))
}

type queue struct {
	Campaign
	reference reference
	mu        sync.Mutex
	taken     int
}

func (q *queue) next() (int, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken++
	return q.taken - 1, q.taken <= len(q.Plans)
}

func (q *queue) rehearse(ctx context.Context, c *cluster.Cluster) error {
	q.Status("running the program without faults")
	var result Result
	result, q.reference = q.Program.rehearse(ctx, c, q.Timeout)
	if err := ctx.Err(); err != nil {
		return err
	}
	if q.Rehearsed(result); len(result.Problems()) > 0 {
		return ErrRehearsal
	}
	q.Status(q.Program.describe(q.reference))
	return nil
}

func (q *queue) play(ctx context.Context, c *cluster.Cluster, i int) (result Result, err error) {
	for attempt := range maxAttempts {
		if err := c.Restore(ctx); err != nil {
			return result, err
		}
		if q.Program == nil {
			return execute(ctx, c, q.Plans[i], fmt.Sprint("chaos-", i), cmp.Or(q.Timeout, Patience)), ctx.Err()
		}
		result = q.Program.try(ctx, c, q.Plans[i], fmt.Sprintf("chaos-%d-%d", i, attempt), attempt, q.reference)
		if !result.missed() {
			break
		}
	}
	return result, ctx.Err()
}

// serve plays plans on one cluster until none is left.
func (q *queue) serve(ctx context.Context, c *cluster.Cluster) error {
	for i, ok := q.next(); ok; i, ok = q.next() {
		result, err := q.play(ctx, c, i)
		if err != nil {
			return err
		}
		q.mu.Lock()
		q.Finished(result)
		q.mu.Unlock()
	}
	return nil
}
