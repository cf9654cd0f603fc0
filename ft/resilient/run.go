// Package resilient does the recovery for a program on package ft. [Run] calls a function again after
// each failure, on spares or on the ranks that are left, and keeps its checkpoints in the ranks' memory and on storage.
// [Map] runs a list of tasks to its end.
package resilient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node"
)

var (
	// ErrDataLost says that some part of the checkpoint has died with the ranks that held it, and storage has no whole version.
	ErrDataLost = errors.New("the checkpoint has been lost")
	// ErrTooFewRanks says that fewer than [Config.MinRanks] are left.
	ErrTooFewRanks = errors.New("too few ranks are left")
	// ErrNoProgress says that [Config.MaxEpochs] epochs in a row have saved nothing new.
	ErrNoProgress = errors.New("the job is making no progress")
	// ErrRetired says that this rank has left Run because its [Config.Retire] was closed. It should now leave the job.
	ErrRetired = errors.New("this rank has retired")
	// ErrAllRetired is the [ErrRetired] of the last ranks, which have left the work unfinished.
	ErrAllRetired = fmt.Errorf("%w, as all have", ErrRetired)
)

// Run calls body on every rank of c. After a failure it cancels body's context, with the failure as its
// cause, and ends every call on the epoch's communicators, agreements too, with [ft.ErrRevoked]. It then replaces
// the dead as far as there are spares, drops the rest, and calls body again. So what body does may happen more than once.
//
// Once body has returned nil on every rank that began an epoch, Run writes the last checkpoint to
// [Config.Dir], if there is one, and returns a communicator of those ranks.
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
	l := &loop{Config: cfg, body: body, team: team{comm: base}, store: &store{}}
	l.deathLogs.kept, l.ReplaceWait = map[int]*deathLog{}, cmp.Or(cfg.ReplaceWait, 5*time.Second)
	l.configErr = l.configure()
	locked(base, func() { l.store.fresh = node.Of(base).Fresh() })
	if l.store.fresh {
		l.number = unknownEpoch
	}

	defer l.release()
	defer l.store.clear()
	defer func() { l.archive.close(l.isOver(err)) }()
	for finished := false; !finished; {
		if finished, err = l.runEpoch(ctx); err != nil {
			return nil, err
		}
	}
	l.owned = false
	return public(l.comm), nil
}

// unknownEpoch is a replacement's number.
const unknownEpoch = -1

// loop is one rank's Run. Its team's communicator is for agreements alone.
type loop struct {
	Config
	team
	body      func(context.Context, *Epoch) error
	configErr error
	number    int
	barren    int   // epochs in a row that have failed, and saved nothing new
	lost      []int // since the last epoch began
	store     *store
	archive   *archive
	deathLogs deathLogs
}

// isOver reports that the other ranks do not go on from the error that ends Run here.
func (l *loop) isOver(err error) bool {
	if errors.Is(err, ErrRetired) {
		return errors.Is(err, ErrAllRetired)
	}
	ended := context.Cause(node.Of(l.comm).Lifetime)
	return ended == nil || errors.Is(ended, ft.ErrAborted)
}

// counts packs the loop's numbers as flags. A replacement's are all ones, which an AND turns into the others'.
func (l *loop) counts() uint64 {
	if l.number == unknownEpoch {
		return math.MaxUint64
	}
	return uint64(l.barren)<<32 | uint64(l.number)
}

// runEpoch begins where a replacement's Run does. It runs an epoch if all ranks are there, and repairs the
// team if the epoch does not finish the work.
func (l *loop) runEpoch(ctx context.Context) (finished bool, err error) {
	forked, err := l.agree(ctx, "Run", func(c *comm.Comm) *comm.Agreement { return c.Fork(l.counts(), noteOfLosses(l.lost), 3) })
	if err != nil {
		return false, err
	}
	l.adopt(forked.Made[0])
	joining := l.number == unknownEpoch
	l.number, l.barren = 1, 0
	if forked.Flags != math.MaxUint64 {
		l.number, l.barren = int(uint32(forked.Flags)), int(forked.Flags>>32)
	}
	if joining {
		l.store.since = l.number
	}
	l.lost = lossesOf(forked.Decision().Note)
	e := l.newEpoch(forked.Made[1], forked.Made[2])
	defer e.end()
	var end ending
	switch decision := forked.Decision(); {
	case len(decision.Absent) > 0:
		return false, l.fail("Run", errGaveUp(decision))
	case len(decision.Dead) > 0:
	case l.comm.Size() < l.MinRanks:
		l.concluded = true
		return false, l.fail("Run", fmt.Errorf("%w: %d, and MinRanks is %d", ErrTooFewRanks, l.comm.Size(), l.MinRanks))
	case l.MaxEpochs > 0 && l.barren >= l.MaxEpochs:
		l.concluded = true
		return false, l.fail("Run", fmt.Errorf("%w: %d epochs in a row have failed and saved nothing new", ErrNoProgress, l.barren))
	default:
		if finished, end, err = l.attempt(ctx, e); finished || err != nil {
			return finished, err
		}
		l.number, l.lost = l.number+1, nil
	}
	return false, l.repair(ctx, end)
}

// repair makes the next team. Spares take the places of ranks that have failed or retired, and otherwise
// after a regrouping they are added.
func (l *loop) repair(ctx context.Context, end ending) error {
	repaired, err := l.agree(ctx, "Run", func(c *comm.Comm) *comm.Agreement {
		switch {
		case end.regrouped && len(end.leaving) == 0:
			return node.RecruitIfHandy(c, comm.Grow, max(0, l.MaxRanks-c.Size()))
		case end.regrouped && c.Size()-len(end.leaving) >= l.MinRanks:
			// The ranks that stay may be about to be retired too, and have no time to lose.
			return node.RecruitIfHandy(c, comm.ReplaceOrShrink, 0)
		}
		deadline := time.Now().Add(l.ReplaceWait)
		bounded, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		node.Of(c).AwaitSpare(bounded)
		return node.Recruit(c, comm.ReplaceOrShrink, 0, time.Until(deadline))
	})
	if err != nil {
		return err
	}
	locked(l.comm, func() {
		for _, rank := range repaired.Decision().Dead {
			if !end.leaves(rank) {
				l.lost = append(l.lost, node.StartedAs(l.comm, rank))
			}
		}
	})
	l.adopt(repaired.Comm())
	return nil
}

// attempt runs the body, and agrees on how it went. The ending is zero unless the ranks agree to regroup.
func (l *loop) attempt(ctx context.Context, e *Epoch) (finished bool, _ ending, err error) {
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
	end := e.outcome(own)
	if end.regrouped && !isFatal(note) {
		// Even if the body has returned nil, it may have stopped at that Save.
		note = writeNote(regrouping, l.comm.Rank(), cmp.Or(own, errRegroup))
	}
	agreed, err := l.agree(ctx, "Run", func(c *comm.Comm) *comm.Agreement { return c.AgreeOnNote(uint64(bit(!end.savedNew)), note) })
	if isFatal(note) || err == nil && isFatal(agreed.Decision().Note) {
		_ = l.confirm(ctx) // there is an error to return already
	}
	if isFatal(note) && !errors.Is(err, ft.ErrFenced) {
		// The note ends Run everywhere, even if the agreement finishes in the background.
		l.concluded = true
		return false, ending{}, l.fail("Run", own)
	}
	if err != nil {
		return false, ending{}, err
	}
	decision := agreed.Decision()
	if decision.Flags == 0 {
		l.barren = 0
	}
	// One rank's note shows that all know who leaves. Those are no longer needed, and may as well have failed.
	stays := func(rank int) bool { return !end.leaves(rank) }
	end.regrouped = isRegrouping(decision.Note)
	if end.regrouped && !slices.ContainsFunc(slices.Concat(decision.Dead, decision.Absent), stays) {
		return false, end, l.part(ctx, e, end)
	}
	l.barren += int(decision.Flags)
	finished, err = l.conclude(decision, end)
	return finished, ending{}, err
}

// confirm returns once all ranks know of a decision on which some will leave. If it went with them, the others would
// agree anew, and take them for ranks that have failed or given up.
func (l *loop) confirm(ctx context.Context) error {
	_, err := l.agree(ctx, "Run", func(c *comm.Comm) *comm.Agreement { return c.AgreeOnNote(0, "") })
	return err
}

// part follows a decision to regroup, and ends Run at the ranks that retire.
func (l *loop) part(ctx context.Context, e *Epoch, end ending) error {
	if len(end.leaving) == 0 {
		return nil
	}
	err := l.confirm(ctx)
	if err == nil && end.leaves(l.comm.Rank()) {
		return l.fail("Run", e.retirement(end))
	}
	return err
}

// conclude acts on a decision that is not to regroup.
func (l *loop) conclude(decision *agree.Value, end ending) (finished bool, err error) {
	gaveUp := slices.ContainsFunc(decision.Absent, func(rank int) bool { return !end.regrouped || !end.leaves(rank) })
	l.concluded = isFatal(decision.Note) || len(decision.Dead) == 0 || gaveUp
	switch {
	case isFatal(decision.Note):
		return false, l.fail("Run", errorOf(decision.Note))
	case gaveUp:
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
