package roster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
)

// ListedMembers is the size of the largest communicator whose claim lists its members, which saves its spares a read.
// Only tests change it.
var ListedMembers = SmallJob

// Claim decides who is in a communicator that may take spares. It is written once, and a spare is in
// at most one until it has returned to the pool.
type Claim struct {
	Context uint64 `json:"context"`
	// Members are the communicator's, by rank, and Spares those of them that it admits. Both are empty
	// if it admits nobody.
	Members []int `json:"members,omitempty"`
	Spares  []int `json:"spares,omitempty"`
	// Every member hears of every claim, so that of a large communicator is stored without Members. The ranks have the
	// old communicator, of which the ranks in Dropped are left out. Each spare then gets its rank in Ranks, which makes
	// Size in all. The spares read the members from a key of their own, the claim's roll.
	Dropped []int `json:"dropped,omitempty"`
	Ranks   []int `json:"ranks,omitempty"`
	Size    int   `json:"size,omitempty"`
	// Parents, in the claim of a spawn, is how many members come before the spares, who are a group of their own.
	Parents int `json:"parents,omitempty"`
	// Returned, in a claim that has nothing else, are spares that an earlier one named and did not get.
	Returned []int `json:"returned,omitempty"`
}

// RankOf returns the rank that the claim gives to the i-th of its spares.
func (c *Claim) RankOf(i int) int {
	if c.Ranks != nil {
		return c.Ranks[i]
	}
	return slices.Index(c.Members, c.Spares[i])
}

// MembersAfter returns the communicator's members, given those of the one that made the claim.
func (c *Claim) MembersAfter(old []int) ([]int, error) {
	if c.Members != nil {
		return c.Members, nil
	}
	if len(old)-len(c.Dropped)+len(c.Spares) != c.Size || len(c.Dropped) > 0 && c.Dropped[len(c.Dropped)-1] >= len(old) {
		return nil, errChanged("a claim does not fit the communicator that made it")
	}
	members := slices.Repeat([]int{-1}, c.Size)
	for i, rank := range c.Ranks {
		members[rank] = c.Spares[i]
	}
	free := 0
	for rank, member := range old {
		if _, dropped := slices.BinarySearch(c.Dropped, rank); !dropped {
			free += slices.Index(members[free:], -1)
			members[free] = member
		}
	}
	return members, nil
}

func errChanged(how string) error {
	return fault.Invalid("the job's keys in etcd have been changed: %s", how)
}

// abridged returns the claim as it is stored.
func (c Claim) abridged() Claim {
	if len(c.Members) <= ListedMembers {
		c.Dropped = nil
		return c
	}
	ranks := make([]int, len(c.Spares))
	for i := range ranks {
		ranks[i] = c.RankOf(i)
	}
	c.Members, c.Ranks, c.Size = nil, ranks, len(c.Members)
	return c
}

func (c Claim) valid() bool {
	size := max(c.Size, len(c.Members))
	ranks := slices.Sorted(slices.Values(c.Ranks))
	seated := c.Members == nil && len(ranks) == len(c.Spares) && risesWithin(ranks, 0, size)
	listed := c.Ranks == nil && !slices.ContainsFunc(c.Spares, func(spare int) bool { return !slices.Contains(c.Members, spare) })
	return (seated || listed) && size <= MaxMembers && risesWithin(c.Dropped, 0, MaxMembers) &&
		areMembers(slices.Concat(c.Members, c.Spares, c.Returned)...) &&
		(c.Parents == 0 || c.Parents > 0 && c.Parents == size-len(c.Spares) && len(c.Spares) > 0)
}

// risesWithin reports that each number is above the last, and that all are at least from and below to.
func risesWithin(numbers []int, from, to int) bool {
	for _, n := range numbers {
		if n < from || n >= to {
			return false
		}
		from = n + 1
	}
	return true
}

// Claim records a claim, unless its context has one already. ErrConflict means that a spare has arrived, another claim
// been made or some members been forgotten, since the given revision.
func (r *Roster) Claim(ctx context.Context, writer int, c Claim, since int64) error {
	key, stored := r.keys.claim(c.Context), c.abridged()
	ops := []clientv3.Op{r.put(key, encode(stored))}
	if len(stored.Members) < len(c.Members) {
		ops = append(ops, r.put(r.keys.roll(c.Context), string(wire.AppendInts(nil, c.Members))))
	}
	replies, err := r.commit(ctx, writer,
		when([]clientv3.Cmp{absent(key), r.poolUnchanged(since)}, ops...), clientv3.OpGet(key, clientv3.WithCountOnly()))
	if err == nil && countOf(replies[1]) == 0 {
		return ErrConflict
	}
	return err
}

// Roll reads the members of a claim that does not list them, for one of its spares. ErrConflict means that a restore
// of etcd has lost the claim.
func (r *Roster) Roll(ctx context.Context, spare int, c *Claim) ([]int, error) {
	replies, err := r.commit(ctx, spare, clientv3.OpGet(r.keys.roll(c.Context)), clientv3.OpGet(r.keys.claim(c.Context), clientv3.WithCountOnly()))
	if errors.Is(err, errHistoryLost) || err == nil && countOf(replies[1]) == 0 {
		err = ErrConflict
	}
	if err != nil {
		return nil, err
	}
	roll := wire.NewReader(valueOf(replies[0]))
	members := roll.Ints()
	if roll.Err() != nil || len(members) != c.Size || !areMembers(members...) || !slices.Contains(members, spare) {
		return nil, errChanged(fmt.Sprintf("claim %#x has lost its list of members", c.Context))
	}
	return members, nil
}

func (k keys) roll(context uint64) string { return fmt.Sprintf("%s%s%#x", k.run, rollsDir, context) }
