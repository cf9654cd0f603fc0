package comm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
)

// CreateGroup makes a communicator of some members of this one, which alone call it. Calls that may be under way at
// once have different tags or members. The failures of other ranks do not disturb it.
func (c *Comm) CreateGroup(ctx context.Context, members []int, tag int) (*Comm, error) {
	if err := c.checkSubgroup(members); err != nil {
		return nil, c.refuse(err)
	}
	m := meeting{c.table.correspond(c, byMeeting, strconv.Itoa(tag), members), members}
	child, err := m.hold(ctx, func(id uint64) *Comm { return c.addChild(c.derive(id, members)) })
	if err != nil && !errors.Is(err, fault.ErrProcFailed) {
		return nil, c.refuse(err)
	}
	return child, err
}

func (c *Comm) checkSubgroup(members []int) error {
	for _, member := range members {
		if _, ok := c.RankOf(member); !ok {
			return fault.Invalid("the group has a process that is not in the communicator")
		}
	}
	return c.table.checkGroup(members)
}

func (t *Table) checkGroup(members []int) error {
	if !slices.Contains(members, t.member) {
		return fault.Invalid("this rank is not in the group")
	}
	return nil
}

// CreateFromGroup is CreateGroup with no parent, for members that this one has met in any communicators. It takes no
// context, because there would be nothing to revoke for those that wait for this member.
func (t *Table) CreateFromGroup(members []int, tag string) (*Comm, error) {
	if err := t.checkGroup(members); err != nil {
		return nil, err
	}
	m := meeting{t.correspond(nil, byMeeting, tag, members), members}
	return m.hold(context.Background(), func(id uint64) *Comm { return t.open(id, members) })
}

// meeting makes a context for a group that has none. Its first member names the context, so that nobody has to
// count the meetings that each group has had. One round of letters spreads the name, and a second shows that all are
// keeping its traffic.
//
// A meeting that fails leaves letters behind. They can mislead no later one, which would fail for the same reason.
type meeting struct {
	correspondence
	members []int
}

func (m meeting) hold(ctx context.Context, open func(id uint64) *Comm) (*Comm, error) {
	if err := cmp.Or(m.gate(), m.failure()); err != nil {
		return nil, err
	}
	t := m.table
	var id uint64
	if m.members[0] == t.member {
		id = t.nonce()
	}
	id, err := m.round(ctx, id)
	if err != nil {
		return nil, err
	}
	defer t.endCreation(t.beginCreation(id))
	if _, err := m.round(ctx, 0); err != nil {
		return nil, err
	}
	return open(id), nil
}

// round is a dissemination barrier, which returns the OR of the members' numbers.
func (m meeting) round(ctx context.Context, number uint64) (uint64, error) {
	rank, size := slices.Index(m.members, m.table.member), len(m.members)
	for distance := 1; distance < size; distance *= 2 {
		m.send(m.members[(rank+distance)%size], wire.AppendUint(nil, number))
		letter, err := m.receive(ctx, m.members[(rank+size-distance)%size], m.failure)
		if err != nil {
			return 0, err
		}
		r := wire.NewReader(letter)
		if number |= r.Uint(); r.Err() != nil {
			return 0, r.Err()
		}
	}
	return number, nil
}

// failure numbers the failed as the parent does or, without one, as the group does.
func (m meeting) failure() error {
	var failures []fault.Failure
	for rank, member := range m.members {
		if m.table.control.Failed(member) {
			if m.via != nil {
				rank, _ = m.via.RankOf(member)
			}
			failures = append(failures, fault.Failure{Rank: rank, Cause: m.table.control.Verdict(member)})
		}
	}
	if failures == nil {
		return nil
	}
	return fault.ProcFailed(failures...)
}
