package ft

import (
	"context"
	"iter"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node"
)

// A Job is this process's membership of a job. The idiom is
//
//	job, err := ft.Init(ctx)
//	if err != nil {
//		return err
//	}
//	defer job.Leave(ctx)
//	...
//	return job.Close(ctx)
type Job struct {
	node          *node.Node
	world, parent *Comm
}

// Init joins the job that the options, or else the environment, describe. With neither it is a job
// of one rank, and needs no etcd. A rank that is known to have died while joining is a failed member
// of World. Ranks that never appear make Init fail with their numbers: when ctx ends or
// MUSTER_INIT_TIMEOUT has passed or, with neither limit, after a minute in which none arrives. ctx bounds only Init.
//
// A process that restarts a rank, is past the size or has MUSTER_SPARE=1 is a spare. Its Init waits until
// [Comm.Replace] or [Comm.Grow] admits it. It returns [ErrJobDone] if the job finishes first, [ErrAborted]
// if it is aborted, and [ErrProcFailed] if no rank is left. A process whose rank is taken and that is
// no restart, such as a rank's child, gets [ErrInvalid].
func Init(ctx context.Context, opts ...Option) (*Job, error) {
	cfg, err := configure(opts)
	named := cfg.Identity
	if err == nil {
		err = cfg.FillFromEnvironment()
	}
	if ctx == nil {
		err = errNilContext
	}
	if err != nil {
		return nil, wrap("Init", noRank, err)
	}
	join := node.Join
	if cfg.Identity != named {
		join = joinAsPlaced
	}
	n, err := join(ctx, cfg)
	if err != nil {
		return nil, wrap("Init", cfg.Identity.Rank, err)
	}
	return &Job{node: n, world: newComm(n.World), parent: newComm(n.Parent)}, nil
}

func configure(opts []Option) (cfg comm.Config, err error) {
	for _, apply := range opts {
		if apply == nil {
			return cfg, fault.Invalid("an option is nil")
		}
		if err := apply(&cfg); err != nil {
			return cfg, err
		}
	}
	return cfg, nil
}

func (j *Job) valid() bool { return j != nil && j.node != nil }

func (j *Job) check(ctx context.Context) error {
	switch {
	case !j.valid():
		return errNilJob
	case ctx == nil:
		return errNilContext
	}
	return nil
}

func (j *Job) wrap(op string, err error) error { return wrap(op, j.World().Rank(), err) }

// World returns the communicator of all the ranks or, in a spare, the one that admitted it.
func (j *Job) World() *Comm {
	if !j.valid() {
		return nil
	}
	return j.world
}

// Context returns a context that ends with the job. Its cause is [ErrFenced], [ErrAborted] or [ErrClosed].
func (j *Job) Context() context.Context {
	if j.valid() {
		return j.node.Lifetime
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(ErrClosed)
	return ctx
}

// Close waits until every live rank has closed, whoever dies meanwhile. It is no failure: what this
// rank has sent is still delivered. But a rank that waits for more from it declares it failed, with
// [CauseLeft], and Close then returns nil early. If ctx ends, Close becomes Leave and returns its error.
func (j *Job) Close(ctx context.Context) error {
	err := j.check(ctx)
	if err == nil {
		err = j.node.Close(ctx)
	}
	return j.wrap("Close", err)
}

// Leave goes at once, and counts as a failure of this rank. It does nothing once the job has ended.
// It waits up to two seconds to tell etcd. Once ctx has ended it waits only 90 ms more, which is
// ample for a healthy etcd, and then returns ctx's error and goes on in the background.
func (j *Job) Leave(ctx context.Context) error {
	err := j.check(ctx)
	if err == nil {
		err = j.node.Leave(ctx)
	}
	return j.wrap("Leave", err)
}

// Abort ends the job: every rank's calls return [ErrAborted], with the reason's text. It ends no
// process. An error means that etcd was not told, so that only connected ranks may have heard.
// It waits for etcd as Leave does.
func (j *Job) Abort(ctx context.Context, reason error) error {
	err := j.check(ctx)
	if err == nil {
		text := "no reason given"
		if reason != nil {
			text = quoteAt(j.world.rank, reason)
		}
		err = j.node.Abort(ctx, text)
	}
	return j.wrap("Abort", err)
}

// A Metric is one sample. Names and labels follow Prometheus's conventions.
type Metric struct {
	Name   string
	Labels map[string]string
	Value  float64
	// Counter is set for a value that only rises.
	Counter bool
}

// Metrics yields a snapshot of this rank's traffic, retries, fallbacks, failovers and queues.
func (j *Job) Metrics() iter.Seq[Metric] {
	return func(yield func(Metric) bool) {
		if !j.valid() {
			return
		}
		for _, m := range j.node.Metrics() {
			if !yield(Metric(m)) {
				return
			}
		}
	}
}
