package ft

import (
	"context"
	"time"

	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node"
)

// Replacement reports that this process is a spare, which [Comm.Replace] or [Comm.Grow] has admitted.
func (j *Job) Replacement() bool { return j.valid() && j.node.Replacement() && j.parent == nil }

// InitialSize returns the number of ranks that the job began with. It is the same in a spare, whose World may have another size.
func (j *Job) InitialSize() int {
	if !j.valid() {
		return 0
	}
	return j.node.InitialSize()
}

// WithDismissal lets a spare go without waiting for the job's end: once dismissal is closed, its Init returns [ErrJobDone].
// A rank's Init takes no notice, since the other ranks wait for it.
func WithDismissal(dismissal <-chan struct{}) Option {
	return func(cfg *comm.Config) error {
		cfg.Dismissal = dismissal
		return nil
	}
}

// Replace is Shrink, except that spares take the failed ranks' numbers, by preference the number that
// each was started with. It waits up to wait for them. With too few it admits none, and returns
// [ErrNoSpare] at every rank. A spare that dies meanwhile may be a failed rank of the result.
//
// Each spare returns from [Init], with the new communicator as its World. Replace needs etcd.
func (c *Comm) Replace(ctx context.Context, wait time.Duration) (*Comm, error) {
	if err := c.enter(ctx, "Replace"); err != nil {
		return nil, err
	}
	return c.regroup(ctx, "Replace", node.Recruit(c.c, comm.Replace, 0, wait))
}

// Grow is Shrink, and then appends up to n spares that are already waiting, perhaps none. While none
// is waiting it costs one agreement, and otherwise it needs etcd. A negative n is [ErrInvalid] at every rank.
func (c *Comm) Grow(ctx context.Context, n int) (*Comm, error) {
	if err := c.enter(ctx, "Grow"); err != nil {
		return nil, err
	}
	return c.regroup(ctx, "Grow", node.Recruit(c.c, comm.Grow, n, 0))
}
