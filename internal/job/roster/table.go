package roster

import (
	"context"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/job/directory"
	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// One member of a large run reads the slots, and stores them as a directory.Table, with the tree down which the others
// pass it. Each member that tries has keys of its own, and the first to finish writes packedName.
const (
	packedName = eventsDir + "packed"
	tableDir   = "table/"

	// pieceBytes is little enough for one call on a slow link.
	pieceBytes = 16 << 10
	// parentsPerKey, and as many keys to a transaction, make about as much.
	parentsPerKey = 64
)

// SmallJob is the most members among which each deals with all: it reads every slot, watches every lease, relays a verdict
// to every contact at once, and is sent a claim's whole list of members.
const SmallJob = 64

// Large reports a run whose members take the addresses from each other, and each watch only a few leases.
func (r Record) Large() bool { return r.Size > SmallJob }

// Packing says whose table stands. It is written once.
type Packing struct {
	Packer int `json:"packer"`
	directory.Seal
}

func (p Packing) valid() bool { return areMembers(p.Packer) && p.Valid() }

func pieces(packer int) string { return fmt.Sprintf("%s%d/pieces/", tableDir, packer) }

func (k keys) parents(packer, rank int) string {
	return fmt.Sprintf("%s%s%d/tree/%d", k.run, tableDir, packer, rank/parentsPerKey)
}

// Entry returns what a table has of a rank's slot.
func (s *Slot) Entry(rank int) directory.Entry {
	if s.Vacant {
		return directory.Entry{Rank: rank}
	}
	return directory.Entry{Rank: rank, Card: append([]byte{}, s.Card...), Host: s.Host, Process: s.Process, Notice: s.Notice, Wire: s.Wire}
}

// Entries reads the slots of a run that has formed, in pages.
func (r *Roster) Entries(ctx context.Context) ([]directory.Entry, error) {
	p := pager{roster: r, limit: 256, most: 1024}
	kvs, _, err := p.read(ctx, r.keys.dir(slotsDir))
	if err != nil {
		return nil, err
	}
	entries := make([]directory.Entry, r.Size)
	for _, kv := range kvs {
		slot, err := decode[Slot](kv.Key, kv.Value)
		if err != nil {
			return nil, err
		}
		if dir, rank := r.locate(kv); dir == slotsDir && rank < r.Size {
			entries[rank] = slot.Entry(rank)
		}
	}
	return entries, nil
}

// StoreTable writes a table and its tree, a little at a time. It stops, with no error, once another's stands.
func (r *Roster) StoreTable(ctx context.Context, packer int, table *directory.Table, parents []int) error {
	var writes [][]clientv3.Op
	for piece := range slices.Chunk([]byte(table.Encoded()), pieceBytes) {
		writes = append(writes, []clientv3.Op{r.put(fmt.Sprintf("%s%s%06d", r.keys.run, pieces(packer), len(writes)), string(piece))})
	}
	var tree []clientv3.Op
	for group := range slices.Chunk(parents, parentsPerKey) {
		var value []byte
		for _, parent := range group {
			value = wire.AppendNumbers(value, parent+1)
		}
		tree = append(tree, r.put(r.keys.parents(packer, len(tree)*parentsPerKey), string(value)))
	}
	writes = slices.AppendSeq(writes, slices.Chunk(tree, parentsPerKey))
	packed := r.keys.run + packedName
	for _, ops := range append(writes, []clientv3.Op{r.put(packed, encode(Packing{Packer: packer, Seal: table.Seal()}))}) {
		var open bool
		err := etcdclient.Step(ctx, r.client, func(ctx context.Context) error {
			replies, err := r.commit(ctx, packer, when([]clientv3.Cmp{absent(packed)}, ops...))
			open = err == nil && replies[0].GetResponseTxn().GetSucceeded()
			return err
		})
		if !open {
			return err
		}
	}
	return nil
}

// LoadTable reads a table, in pages.
func (r *Roster) LoadTable(ctx context.Context, packing Packing) (*directory.Table, error) {
	p := pager{roster: r, limit: 4, most: 64}
	kvs, _, err := p.read(ctx, r.keys.dir(pieces(packing.Packer)))
	if err != nil {
		return nil, err
	}
	var encoded []byte
	for _, kv := range kvs {
		encoded = append(encoded, kv.Value...)
	}
	return packing.Open(encoded)
}

// Parent returns the rank from which another takes the table, which is a lower one, or -1 if there is none.
func (r *Roster) Parent(ctx context.Context, packing Packing, rank int) (int, error) {
	found, err := r.client.Get(ctx, r.keys.parents(packing.Packer, rank))
	if err != nil || len(found.Kvs) == 0 {
		return -1, err
	}
	parents := wire.NewReader(found.Kvs[0].Value)
	for range rank % parentsPerKey {
		parents.Uint()
	}
	return parents.Below(rank+1) - 1, nil
}
