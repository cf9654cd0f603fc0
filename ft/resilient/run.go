// Package resilient does the recovery for a program on package ft. [Run] calls a function again after
// each failure, on spares or on the ranks that are left, and keeps its checkpoints in the ranks' memory.
// [Map] runs a list of tasks to its end.
package resilient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node"
)

var (
	// ErrDataLost says that every copy of some part of the checkpoint has died with its rank.
	ErrDataLost = errors.New("the checkpoint has been lost")
	// ErrTooFewRanks says that fewer than [Config.MinRanks] are left.
	ErrTooFewRanks = errors.New("too few ranks are left")
)

// Config configures [Run]. It is the same at all ranks, and a zero field has its default.
type Config struct {
	// Copies is how many ranks hold each part of a checkpoint, on different machines where there are several,
	// and in different MUSTER_FAILURE_DOMAINs. The default is 2.
	// A checkpoint outlives any Copies-1 deaths between two Loads.
	Copies int
	// MinRanks is the fewest ranks that are worth going on with. The default is 1.
	MinRanks int
	// ReplaceWait is how long to wait for a spare that is still starting. The default is 5 s, and a
	// negative one is no wait. Under `muster run` there is none once it has started all its spares.
	ReplaceWait time.Duration
}

// Run calls body on every rank of c. After a failure it cancels body's context, with the failure as its
// cause, and ends every call on the epoch's communicators, agreements too, with [ft.ErrRevoked]. It then replaces
// the dead as far as there are spares, drops the rest, and calls body again. So what body does may happen more than once.
//
// Once body has returned nil on every rank that began an epoch, Run returns a communicator of those ranks.
// An error from body that is neither [ft.Recoverable] nor Run's own cancellation ends Run at every rank,
// with its text and rank. So do a revoke with no failure, and the end of any rank's ctx.
//
// A replacement starts at main, and must pass its World to Run before it uses it for anything else. So a
// program that uses spares has one Run.
func Run(ctx context.Context, c *ft.Comm, cfg Config, body func(ctx context.Context, e *Epoch) error) (*ft.Comm, error) {
	base, err := open(ctx, c)
	if err != nil {
		return nil, bridge.Error("Run", c.Rank(), err)
	}
	base.Engine().Lock()
	l := &loop{Config: cfg, body: body, team: team{comm: base}, store: &store{fresh: node.Of(base).Fresh()}}
	base.Engine().Unlock()
	l.deathLogs.kept = map[int]*deathLog{}
	if l.store.fresh {
		l.number = unknownEpoch
	}
	if cfg.Copies < 0 || cfg.MinRanks < 0 {
		l.configErr = fault.Invalid("Copies is %d and MinRanks is %d; neither may be negative", cfg.Copies, cfg.MinRanks)
	} else if body == nil {
		l.configErr = fault.Invalid("the body is nil")
	}
	l.Copies, l.ReplaceWait = cmp.Or(cfg.Copies, 2), cmp.Or(cfg.ReplaceWait, 5*time.Second)

	defer l.release()
	defer l.store.clear()
	for finished := false; !finished; {
		if finished, err = l.runEpoch(ctx); err != nil {
			return nil, err
		}
	}
	l.owned = false
	return public(l.comm), nil
}

// unknownEpoch is a replacement's number, which an AND with the others' turns into theirs.
const unknownEpoch = math.MaxUint64

// loop is one rank's Run. Its team's communicator is for agreements alone.
type loop struct {
	Config
	team
	body      func(context.Context, *Epoch) error
	configErr error
	number    uint64
	lost      []int // since the last epoch began
	store     *store
	deathLogs deathLogs
}

// runEpoch begins where a replacement's Run does. It runs an epoch if all ranks are there, and repairs the
// team if the epoch does not finish the work.
func (l *loop) runEpoch(ctx context.Context) (finished bool, err error) {
	forked, err := l.agree(ctx, "Run", func(c *comm.Comm) *comm.Agreement { return c.Fork(l.number, noteOfLosses(l.lost), 3) })
	if err != nil {
		return false, err
	}
	l.adopt(forked.Made[0])
	if l.number = forked.Flags; l.number == unknownEpoch {
		l.number = 1
	}
	e := newEpoch(int(l.number), l.Copies, l.store, forked.Made[1], forked.Made[2])
	defer e.end()
	l.lost = lossesOf(forked.Decision().Note)
	e.lost, e.deathLogs = l.lost, &l.deathLogs
	switch decision := forked.Decision(); {
	case len(decision.Absent) > 0:
		return false, l.fail("Run", errGaveUp(decision))
	case len(decision.Dead) > 0:
	case l.comm.Size() < l.MinRanks:
		l.concluded = true
		return false, l.fail("Run", fmt.Errorf("%w: %d, and MinRanks is %d", ErrTooFewRanks, l.comm.Size(), l.MinRanks))
	default:
		if finished, err = l.attempt(ctx, e); finished || err != nil {
			return finished, err
		}
		l.number, l.lost = l.number+1, nil
	}
	repaired, err := l.agree(ctx, "Run", func(c *comm.Comm) *comm.Agreement {
		deadline := time.Now().Add(l.ReplaceWait)
		bounded, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		node.Of(c).AwaitSpare(bounded)
		return node.Recruit(c, comm.ReplaceOrShrink, 0, time.Until(deadline))
	})
	if err != nil {
		return false, err
	}
	locked(l.comm, func() {
		for _, rank := range repaired.Decision().Dead {
			l.lost = append(l.lost, node.StartedAs(l.comm, rank))
		}
	})
	l.adopt(repaired.Comm())
	return false, nil
}

// attempt runs the body, and agrees on how it went.
func (l *loop) attempt(ctx context.Context, e *Epoch) (finished bool, err error) {
	bodyCtx, stop := e.context(ctx, l.comm)
	defer stop()
	own := l.configErr
	if own == nil {
		own = l.body(l.deathLogs.beginEpoch(bodyCtx, e.work), e)
	}
	note := ""
	if own != nil {
		if cause, ok := errors.AsType[*ft.Error](context.Cause(bodyCtx)); ok && ft.Recoverable(cause) && errors.Is(own, context.Canceled) {
			own = cause.Err
		}
		note = noteOf(l.comm.Rank(), e.interrupt(own))
	}
	agreed, err := l.agree(ctx, "Run", func(c *comm.Comm) *comm.Agreement { return c.AgreeOnNote(0, note) })
	if isFatal(note) && !errors.Is(err, ft.ErrFenced) {
		// The note ends Run everywhere, even if the agreement finishes in the background.
		l.concluded = true
		return false, l.fail("Run", own)
	}
	if err != nil {
		return false, err
	}
	decision := agreed.Decision()
	l.concluded = isFatal(decision.Note) || len(decision.Dead) == 0 || len(decision.Absent) > 0
	switch {
	case isFatal(decision.Note):
		return false, l.fail("Run", errorOf(decision.Note))
	case len(decision.Absent) > 0:
		return false, l.fail("Run", errGaveUp(decision))
	case len(decision.Dead) > 0:
		return false, nil
	case decision.Note != "":
		return false, l.fail("Run", fmt.Errorf("no rank has failed, but the epoch was cut short: %w", errorOf(decision.Note)))
	}
	return true, nil
}

func errGaveUp(decision *agree.Value) error {
	return fmt.Errorf("rank %d has given up, as it does when its context ends", decision.Absent[0])
}
