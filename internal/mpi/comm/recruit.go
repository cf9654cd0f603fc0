package comm

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/agree"
)

// recruitment is an agreement on who is left, followed by a claim on spares. Any survivor may write the
// claim, and the first to be written stands.
type recruitment struct {
	*Agreement
	id              uint64 // of the context that a claim would make
	most            int    // spares, for Grow
	began, deadline time.Time
	decidedAt       time.Time
	agreed          bool
	claim           *roster.Claim
}

// The flags of a recruitment.
const (
	// nobodyToClaim says that a rank knows of no spare, and would not wait for one. If all say so, etcd
	// need not be asked.
	nobodyToClaim = 1 << iota
	wellFormed
)

// Recruit begins a Replace or a ReplaceOrShrink, which wait so long for spares, or a Grow by up to most.
func (c *Comm) Recruit(purpose Purpose, most int, wait time.Duration) *Agreement {
	n, a := c.node, c.newAgreement(purpose)
	if a.done {
		return a
	}
	r := &recruitment{Agreement: a, most: most, began: time.Now()}
	r.id, r.deadline = deriveID(c.ID(), byClaim, 0, a.instance), r.began.Add(wait)
	a.mayMake(r.id)
	a.recruitment, n.recruiting[r.id] = r, r
	var flags uint64
	if most >= 0 {
		flags |= wellFormed
	}
	if n.detector == nil || purpose == Grow && most == 0 || len(n.waiting) == 0 && !r.mayWait() {
		flags |= nobodyToClaim
	}
	a.start(agree.Value{Flags: flags})
	return a
}

// AwaitSpare returns once a spare is waiting, none can come, or ctx ends. A ReplaceOrShrink that follows it needs etcd
// only if there is a spare to claim.
func (c *Comm) AwaitSpare(ctx context.Context) {
	n := c.node
	_ = n.Engine.Doze(ctx, func() bool { // the end of ctx is one of the outcomes
		return len(n.waiting) > 0 || !n.sparesMayCome() || n.Engine.Err() != nil
	}, &n.changed)
}

// mayWait reports whether to go on waiting for spares that have not arrived.
func (r *recruitment) mayWait() bool {
	return time.Now().Before(r.deadline) && (r.purpose == Replace || r.c.node.sparesMayCome())
}

// vacancies returns the ranks that the agreement has left out.
func (r *recruitment) vacancies() []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.value.Dead, r.value.Absent))))
}

// decided follows the agreement. The claim may have come first, from a rank that decided sooner.
func (r *recruitment) decided() {
	r.agreed, r.decidedAt = true, time.Now()
	switch {
	case r.value.Flags&wellFormed == 0:
		r.finish(fault.Invalid("a rank asked for a negative number of spares"))
	case r.value.Flags&nobodyToClaim != 0, r.purpose != Grow && len(r.vacancies()) == 0:
		// A failed root may have decided otherwise, and made a claim that only some have seen. None applies
		// it, so its spares find them absent.
		r.claim = &roster.Claim{}
		r.applyClaim()
	case r.claim != nil:
		r.applyClaim()
	default:
		r.c.node.spareWorkers.Go(r.writeClaim)
	}
}

func (r *recruitment) claimed(claim *roster.Claim) {
	if r.claim = claim; r.agreed {
		r.applyClaim()
		r.c.review()
	}
}

// applyClaim makes the communicator that the claim describes, and ends the call.
func (r *recruitment) applyClaim() {
	members := r.claim.Members
	if missing := len(r.vacancies()); members == nil && r.purpose == Replace && missing > 0 {
		r.finish(fmt.Errorf("%w to replace ranks %v", fault.ErrNoSpare, r.vacancies()))
		return
	}
	if members == nil {
		r.create(deriveID(r.c.ID(), byShrink, 0, r.instance), r.survivors())
	} else if r.create(r.id, members); !r.abandoned {
		r.Comm().confirm()
	}
	r.finish(nil)
}

// writeClaim tries until etcd has a claim for the recruitment, by this rank or another. It has its own goroutine,
// because the caller of Recruit may have stopped waiting.
func (r *recruitment) writeClaim() {
	n := r.c.node
	n.Engine.Lock()
	defer n.Engine.Unlock()
	for !r.done {
		known, failures, waiting, probesEnded := n.poolEvents, len(r.c.Failures()), len(n.waiting), n.probesEnded
		claim, due := r.plan()
		if !time.Now().Before(due) {
			if due = r.probeSpares(claim.Spares); due.IsZero() {
				due = n.submit(claim, known)
			}
		}
		n.dozeUntil(due, func() bool {
			return r.done || n.poolEvents != known || len(r.c.Failures()) != failures || len(n.waiting) != waiting || n.probesEnded != probesEnded
		})
	}
}

// submit releases the lock to write a claim, and returns when to try again. The outcome comes through the watch on
// etcd: either some claim for the context, or the change to the pool that got this one refused.
func (n *Node) submit(claim roster.Claim, known int) time.Time {
	const refusedPause = 250 * time.Millisecond
	n.Engine.Unlock()
	defer n.Engine.Lock()
	if err := n.detector.Claim(n.Lifetime, claim, known); err != nil && !errors.Is(err, roster.ErrConflict) {
		n.log.Info("could not write a claim", zap.Error(err))
	}
	return time.Now().Add(refusedPause)
}

func (n *Node) dozeUntil(due time.Time, changed func() bool) {
	ctx, cancel := context.WithDeadline(context.Background(), due)
	defer cancel()
	_ = n.Engine.Doze(ctx, changed, &n.changed) // the deadline is one more reason to look again
}

// plan returns the claim that this rank would make, and when. The first survivor makes it. The others
// step in later and later, in case that one cannot reach etcd.
func (r *recruitment) plan() (claim roster.Claim, due time.Time) {
	const turn = time.Second
	n, vacancies, survivors := r.c.node, r.vacancies(), r.survivors()
	claim.Context, due = r.id, r.decidedAt
	switch spares := n.responsive(); {
	case r.abandoned:
		// Spares would be stranded in a revoked communicator. Ranks that still wait may claim some.
		if r.purpose != Grow && r.mayWait() {
			due = r.deadline
		}
	case r.purpose != Grow && len(spares) >= len(vacancies):
		claim.Members, claim.Spares = r.fill(vacancies, spares)
	case r.purpose != Grow && r.mayWait():
		due = r.deadline
	case r.purpose != Replace && len(spares) > 0 && (r.purpose == ReplaceOrShrink || r.most > 0):
		if r.purpose == Grow {
			spares = spares[:min(r.most, len(spares))]
		}
		claim.Members, claim.Spares = slices.Concat(survivors, spares), spares
	}
	ahead := 0
	for _, member := range survivors[:max(0, slices.Index(survivors, n.member))] {
		if !n.control.Failed(member) {
			ahead++
		}
	}
	return claim, due.Add(time.Duration(bits.Len(uint(ahead))) * turn)
}

// fill gives each vacancy a spare: a restart of the process that held it, or else one that asked for
// its number, or else one that asked for no rank of the job, or else any.
func (r *recruitment) fill(vacancies, free []int) (members, spares []int) {
	n := r.c.node
	members = slices.Clone(r.c.Members())
	open := slices.Clone(vacancies)
	for _, suits := range []func(startedAs, rank int) bool{
		func(startedAs, rank int) bool {
			return startedAs < n.size && startedAs == n.members[members[rank]].startedAs
		},
		func(startedAs, rank int) bool { return startedAs == rank },
		func(startedAs, _ int) bool { return startedAs >= n.size },
		func(int, int) bool { return true },
	} {
		open = slices.DeleteFunc(open, func(rank int) bool {
			i := slices.IndexFunc(free, func(spare int) bool { return suits(n.members[spare].startedAs, rank) })
			if i >= 0 {
				members[rank], spares = free[i], append(spares, free[i])
				free = slices.Delete(free, i, i+1)
			}
			return i >= 0
		})
	}
	return members, spares
}
