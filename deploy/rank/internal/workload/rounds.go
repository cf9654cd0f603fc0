package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// The flags of an agreement. Each rank also clears a bit of its own, which moves from round to round.
const (
	flagIntact uint64 = 1 << iota // the round's allreduce worked
	flagGoOn
	ownBits = iota
)

// revokeOdds makes one round in so many end in a revoke and a shrink, so that faults land in those too.
const revokeOdds = 6

// team is the communicator of the rounds, with the world ranks of its members.
type team struct {
	*ft.Comm
	members []int
}

// rounds repeats an allreduce and an agreement on its outcome, and shrinks when that is bad.
func (r *rank) rounds(ctx context.Context) error {
	t, err := r.shrink(ctx, r.world, 0)
	for round := 1; err == nil; round++ {
		var flags uint64
		if flags, err = r.round(ctx, t, round); err != nil {
			break
		}
		if flags&flagGoOn == 0 {
			close(r.finished)
			return t.Free()
		}
		if flags&flagIntact != 0 {
			err = pace(ctx)
			continue
		}
		old := t
		if t, err = r.shrink(ctx, old.Comm, round); err == nil {
			err = old.Free()
		}
	}
	return err
}

func (r *rank) round(ctx context.Context, t team, round int) (uint64, error) {
	flags := ^(uint64(1) << (ownBits + (r.world.Rank()+round)%(64-ownBits)))
	if closed(r.Stop) {
		flags &^= flagGoOn
	}
	if err := r.allreduce(ctx, t, round); ft.Recoverable(err) {
		flags &^= flagIntact
		if err := t.Revoke(); err != nil {
			return 0, err
		}
	} else if err != nil {
		return 0, err
	}

	r.record(history.Event{Kind: history.Proposing, Seq: round, Flags: flags, Ranks: t.members})
	flags, err := t.Agree(ctx, flags)
	failed := errors.Is(err, ft.ErrProcFailed)
	if err != nil && !failed {
		return 0, err
	}
	r.record(history.Event{Kind: history.Agreed, Seq: round, Flags: flags, Failed: failed})
	if failed {
		flags &^= flagIntact
	}
	return flags, nil
}

// allreduce checks a sum over the members, unless it is this rank's turn to revoke in its place.
func (r *rank) allreduce(ctx context.Context, t team, round int) error {
	if rand.New(rand.NewPCG(r.Seed, uint64(round))).IntN(revokeOdds*t.Size()) == t.Rank() {
		return ft.ErrRevoked
	}
	term := func(rank int) int { return round << rank }
	sum, want := term(r.world.Rank()), 0
	for _, member := range t.members {
		want += term(member)
	}
	err := t.Allreduce(ctx, ft.Value(&sum), ft.Value(&sum), ft.Sum)
	if err == nil && sum != want {
		return fmt.Errorf("the allreduce of round %d gave %d, not %d", round, sum, want)
	}
	return err
}

func (r *rank) shrink(ctx context.Context, old *ft.Comm, round int) (team, error) {
	r.record(history.Event{Kind: history.Shrinking, Seq: round})
	c, err := old.Shrink(ctx)
	if err != nil {
		return team{}, err
	}
	t := team{Comm: c, members: make([]int, c.Size())}
	for i := range t.members {
		t.members[i], _ = c.Translate(i, r.world)
	}
	r.record(history.Event{Kind: history.Shrunk, Seq: round, Ranks: t.members})
	return t, nil
}
