package node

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
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// recruitment is an agreement on who is left, followed by a claim on spares. Any survivor may write the
// claim, and the first to be written stands.
type recruitment struct {
	comm.Recruitment
	n               *Node
	c               *comm.Comm
	purpose         comm.Purpose
	id              uint64 // of the context that a claim would make
	most            int    // spares, for Grow
	order           order  // for Spawn
	began, deadline time.Time
	decidedAt       time.Time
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
func Recruit(c *comm.Comm, purpose comm.Purpose, most int, wait time.Duration) *comm.Agreement {
	return recruit(c, purpose, most, wait, false)
}

// RecruitIfHandy is a Recruit for ranks that can do without spares. It waits for none, nor for an etcd that all know to be away.
func RecruitIfHandy(c *comm.Comm, purpose comm.Purpose, most int) *comm.Agreement {
	return recruit(c, purpose, most, 0, Of(c).health().Away)
}

func recruit(c *comm.Comm, purpose comm.Purpose, most int, wait time.Duration, forgo bool) *comm.Agreement {
	n := Of(c)
	r := n.newRecruitment(c, purpose, wait)
	r.most = most
	if r.Over() {
		return r.Agreement
	}
	var flags uint64
	if most >= 0 {
		flags |= wellFormed
	}
	if forgo || n.detector == nil || purpose == comm.Grow && most == 0 || len(n.waiting) == 0 && !r.mayWait() {
		flags |= nobodyToClaim
	}
	r.Start(flags)
	return r.Agreement
}

// newRecruitment prepares one. Unless it is Over, it must be started.
func (n *Node) newRecruitment(c *comm.Comm, purpose comm.Purpose, wait time.Duration) *recruitment {
	r := &recruitment{n: n, c: c, purpose: purpose, began: time.Now()}
	r.Recruitment = c.NewRecruitment(purpose, r)
	if !r.Over() {
		r.id, r.deadline = r.ClaimID(), r.began.Add(wait)
		n.recruiting[r.id] = r
	}
	return r
}

// AwaitSpare returns once a spare is waiting, none can come, or ctx ends. A ReplaceOrShrink that follows it needs etcd
// only if there is a spare to claim.
func (n *Node) AwaitSpare(ctx context.Context) {
	_ = n.Engine.Doze(ctx, func() bool { // the end of ctx is one of the outcomes
		return len(n.waiting) > 0 || !n.sparesMayCome() || n.Engine.Err() != nil
	}, &n.changed)
}

// mayWait reports whether to go on waiting for spares that have not arrived.
func (r *recruitment) mayWait() bool {
	return time.Now().Before(r.deadline) && (r.purpose == comm.Replace || r.n.sparesMayCome())
}

// vacancies returns the ranks that the agreement has left out.
func (r *recruitment) vacancies() []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Decision().Dead, r.Decision().Absent))))
}

// Decided follows the agreement. The claim may have come first, from a rank that decided sooner.
func (r *recruitment) Decided() {
	r.decidedAt = time.Now()
	var err error
	if r.purpose == comm.Spawn {
		err = r.takeOrder()
	} else if r.Decision().Flags&wellFormed == 0 {
		err = fault.Invalid("a rank asked for a negative number of spares")
	}
	switch {
	case err != nil:
		r.Fail(err)
	case r.Decision().Flags&nobodyToClaim != 0, r.purpose&(comm.Grow|comm.Spawn) == 0 && len(r.vacancies()) == 0:
		// A failed root may have decided otherwise, and made a claim that only some have seen. None applies
		// it, so its spares find them absent.
		r.claim = &roster.Claim{}
		r.applyClaim()
	case r.claim != nil:
		r.applyClaim()
	default:
		r.n.spareWorkers.Go(r.writeClaim)
	}
}

func (r *recruitment) Finished() {
	delete(r.n.recruiting, r.id)
	r.n.Engine.Fire(&r.n.changed)
}

func (r *recruitment) claimed(claim *roster.Claim) {
	r.claim = claim
	if r.Agreed() {
		r.applyClaim()
		r.Review()
	}
}

// applyClaim makes the communicator that the claim describes, and ends the call.
func (r *recruitment) applyClaim() {
	switch vacancies := r.vacancies(); {
	case len(r.claim.Spares) > 0:
		if members, err := r.claim.MembersAfter(r.c.Members()); err != nil {
			r.Fail(err)
		} else {
			r.Admit(members, r.claim.Parents)
		}
	case r.purpose == comm.Spawn:
		r.Fail(r.errNoChildren())
	case r.purpose == comm.Replace && len(vacancies) > 0:
		r.Fail(fmt.Errorf("%w to replace ranks %v", fault.ErrNoSpare, vacancies))
	default:
		r.Shrink()
	}
}

// writeClaim tries until etcd has a claim for the recruitment, by this rank or another. It has its own goroutine,
// because the caller of Recruit may have stopped waiting.
func (r *recruitment) writeClaim() {
	n := r.n
	n.Engine.Lock()
	defer n.Engine.Unlock()
	for !r.Over() {
		known, failures, waiting, probesEnded := n.poolEvents, len(r.c.Failures()), len(n.waiting), n.probesEnded
		spares := n.responsive()
		due := r.due(len(spares))
		if !time.Now().Before(due) {
			claim := r.plan(spares)
			due = r.probeSpares(claim.Spares)
			if due.IsZero() {
				due = n.submit(claim, known)
			}
		}
		n.dozeUntil(due, func() bool {
			return r.Over() || n.poolEvents != known || len(r.c.Failures()) != failures || len(n.waiting) != waiting || n.probesEnded != probesEnded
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

// due returns when this rank would make a claim, given so many spares. The first survivor makes it. The others
// step in later and later, in case that one cannot reach etcd. Every rank asks at every arrival, so this does not
// look at every member.
func (r *recruitment) due(spares int) time.Time {
	const turn = time.Second
	due, vacancies := r.decidedAt, r.vacancies()
	// A rank that has stopped waiting lets those that still wait claim some.
	if r.purpose != comm.Grow && r.mayWait() && (r.Abandoned() || spares < len(vacancies)) {
		due = r.deadline
	}
	vacant, _ := slices.BinarySearch(vacancies, r.c.Rank())
	ahead := r.c.Rank() - vacant
	for _, f := range r.c.Failures() {
		if f.Rank < r.c.Rank() && !r.Decision().Excludes(f.Rank) {
			ahead--
		}
	}
	return due.Add(time.Duration(bits.Len(uint(ahead))) * turn)
}

// plan returns the claim that this rank would make of the given spares.
func (r *recruitment) plan(spares []int) roster.Claim {
	claim := roster.Claim{Context: r.id}
	switch vacancies := r.vacancies(); {
	case r.Abandoned(): // spares would be stranded in a revoked communicator
	case r.purpose == comm.Spawn:
		if children, survivors := r.children(spares), r.Survivors(); len(children) > 0 {
			claim.Members, claim.Spares, claim.Parents = slices.Concat(survivors, children), children, len(survivors)
		}
	case r.purpose != comm.Grow && len(spares) >= len(vacancies):
		claim.Members, claim.Spares = r.fill(vacancies, spares)
	case r.purpose != comm.Replace && len(spares) > 0 && (r.purpose == comm.ReplaceOrShrink || r.most > 0):
		if r.purpose == comm.Grow {
			spares = spares[:min(r.most, len(spares))]
		}
		claim.Members, claim.Spares = slices.Concat(r.Survivors(), spares), spares
	}
	if claim.Members != nil {
		claim.Dropped = r.vacancies()
	}
	return claim
}

// fill gives each vacancy a spare: a restart of the process that held it, or else one that asked for
// its number, or else one that asked for no rank of the job, or else any.
func (r *recruitment) fill(vacancies, free []int) (members, spares []int) {
	n := r.n
	members = slices.Clone(r.c.Members())
	open := slices.Clone(vacancies)
	for _, suits := range []func(startedAs, rank int) bool{
		func(startedAs, rank int) bool {
			return startedAs < n.size && startedAs == n.at(members[rank]).startedAs
		},
		func(startedAs, rank int) bool { return startedAs == rank },
		func(startedAs, _ int) bool { return startedAs >= n.size },
		func(int, int) bool { return true },
	} {
		open = slices.DeleteFunc(open, func(rank int) bool {
			i := slices.IndexFunc(free, func(spare int) bool { return suits(n.at(spare).startedAs, rank) })
			if i >= 0 {
				members[rank], spares = free[i], append(spares, free[i])
				free = slices.Delete(free, i, i+1)
			}
			return i >= 0
		})
	}
	return members, spares
}
