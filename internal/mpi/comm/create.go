package comm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/service"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/revoke"
)

// origin is the kind of call that made a context.
type origin uint64

const (
	byDup origin = iota + 1
	bySplit
	byShrink
	byWindow
	byClaim
	byReturn
	bySpawn
	byNonce
	byMeeting
	byConnect
	byChannel
)

// deriveID names a new context. Every rank computes the same id, so no message is needed. No id is ever used
// again.
func deriveID(parent uint64, by origin, color int, sequence uint64) uint64 {
	seed := make([]byte, 0, 32)
	for _, n := range [...]uint64{parent, uint64(by), uint64(color), sequence} {
		seed = binary.LittleEndian.AppendUint64(seed, n)
	}
	sum := sha256.Sum256(seed)
	return binary.LittleEndian.Uint64(sum[:])
}

// Dup makes a communicator of the same ranks.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) { return c.dup(ctx, c.boundary) }

func (c *Comm) dup(ctx context.Context, boundary int) (*Comm, error) {
	id := deriveID(c.ID(), byDup, 0, c.collectives.Next())
	defer c.table.endCreation(c.table.beginCreation(id))
	if _, err := c.Collective(&coll.Call{Kind: coll.Dup, Name: "Dup"}).Finish(ctx); err != nil {
		return nil, err
	}
	return c.addChild(c.derive(id, c.Members())).divide(boundary), nil
}

// Duplication is a Dup that has begun.
type Duplication struct {
	outcome
	id   uint64
	made *Comm
}

// Idup begins a Dup.
func (c *Comm) Idup() *Duplication {
	d := &Duplication{outcome: outcome{c: c}, id: c.table.beginCreation(deriveID(c.ID(), byDup, 0, c.collectives.Next()))}
	c.Collective(&coll.Call{Kind: coll.Dup, Name: "Idup", Listener: d})
	return d
}

// Completed implements p2p.Listener.
func (d *Duplication) Completed(_ p2p.Op, _ p2p.Status, _ uint32, err error) {
	c := d.c
	if err == nil {
		d.made = c.addChild(c.derive(d.id, c.Members())).divide(c.boundary)
	}
	c.table.endCreation(d.id)
	d.end(err)
}

// Comm returns the duplicate, or nil until it has been made.
func (d *Duplication) Comm() *Comm { return d.made }

// Split makes a communicator of the ranks that pass the same color, or returns nil for a negative one. The parts of
// an intercommunicator are intercommunicators, or nil where only one group has the color.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	return c.split(ctx, "Split", color, key, c.boundary)
}

// split is Split as if the communicator had the given boundary.
func (c *Comm) split(ctx context.Context, name string, color, key, boundary int) (*Comm, error) {
	type wish struct{ color, key, rank int64 }
	id := deriveID(c.ID(), bySplit, color, c.collectives.Next())
	defer c.table.endCreation(c.table.beginCreation(id))
	own, wishes := wish{int64(color), int64(key), int64(c.Rank())}, make([]wish, c.Size())
	call := coll.Call{Kind: coll.Split, Name: name, Send: datatype.Value(&own), Recv: datatype.Slice(wishes)}
	if _, err := c.Collective(&call).Finish(ctx); err != nil || color < 0 {
		return nil, err
	}
	chosen := func(group []wish) []int {
		group = slices.DeleteFunc(group, func(w wish) bool { return w.color != own.color })
		slices.SortStableFunc(group, func(a, b wish) int { return cmp.Compare(a.key, b.key) })
		members := make([]int, len(group))
		for rank, w := range group {
			members[rank] = c.Member(int(w.rank))
		}
		return members
	}
	first := chosen(wishes[:boundary])
	members := append(first, chosen(wishes[boundary:])...)
	if boundary > 0 && !dividesInTwo(len(first), members) {
		return nil, nil
	}
	return c.addChild(c.derive(id, members)).divide(len(first)), nil
}

// declineComm revokes a communicator that nobody here wants, without opening it. To the other ranks this
// one is absent, so that their agreements on it do not wait.
func (t *Table) declineComm(id uint64, members []int) {
	rank := slices.Index(members, t.member)
	body := service.AppendNotice(nil, id, nil, nil, []int{rank})
	gone := func(rank int) bool { return t.control.Failed(members[rank]) }
	for _, neighbour := range new(revoke.Broadcast).Spread(rank, len(members), gone) {
		t.control.SendControl(members[neighbour], service.Revoke, body)
	}
}
