package nemesis

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/muster-ft/muster/internal/cluster"
)

// A Campaign is a series of runs. Its callbacks are called one at a time.
type Campaign struct {
	// Source is the checkout to build the images from.
	Source string
	Plans  []Plan
	// Parallel is the number of clusters that share the runs.
	Parallel int
	// Status takes a line about each step of setting up and clearing away.
	Status func(string)
	// Finished takes each result. A run that ctx interrupted has none.
	Finished func(Result)
}

// Run builds the images, starts the clusters, plays the plans and removes all that it made.
// A run that fails is a Result and no error.
func (c Campaign) Run(ctx context.Context) error {
	c.Status("building the images")
	images, err := cluster.Build(ctx, c.Source)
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
	c.Status(fmt.Sprintf("starting %d etcd members and %d ranks with %s, %d at a time",
		cluster.Members, cluster.Ranks, images.Compose(), len(clusters)))
	each(func(i int) (err error) {
		clusters[i], err = images.Up(ctx, i)
		return err
	})
	if errors.Join(errs...) == nil {
		q := &queue{Campaign: c}
		each(func(i int) error { return q.serve(ctx, clusters[i]) })
	}
	c.Status("removing the containers and images")
	each(func(i int) error {
		if clusters[i] == nil {
			return nil
		}
		return clusters[i].Down(ctx)
	})
	return errors.Join(errors.Join(errs...), images.Remove(ctx))
}

type queue struct {
	Campaign
	mu    sync.Mutex
	taken int
}

func (q *queue) next() (int, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken++
	return q.taken - 1, q.taken <= len(q.Plans)
}

// serve plays plans on one cluster until none is left.
func (q *queue) serve(ctx context.Context, c *cluster.Cluster) error {
	for i, ok := q.next(); ok; i, ok = q.next() {
		if err := c.Restore(ctx); err != nil {
			return err
		}
		result := execute(ctx, c, q.Plans[i], fmt.Sprint("chaos-", i))
		if err := ctx.Err(); err != nil {
			return err
		}
		q.mu.Lock()
		q.Finished(result)
		q.mu.Unlock()
	}
	return nil
}
