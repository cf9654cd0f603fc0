//go:build verbs

package verbs

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

const (
	// With defaultAckTimeout, a dead path gives an error in half a second.
	defaultAckTimeout = 14
	// fullMember is the bit of a partition key without which two ports cannot talk to each other.
	fullMember = 0x8000
)

func (p *port) newQueuePair(completions *ibv.CompletionQueue) (*ibv.QueuePair, error) {
	service, err := p.service()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	return p.NewQueuePair(p.number, service, completions)
}

// service looks the partition key up afresh, since the subnet manager may reorder the table.
func (p *port) service() (ibv.Service, error) {
	f := p.fabric
	service := ibv.Service{AckTimeout: cmp.Or(f.AckTimeout, defaultAckTimeout), Level: f.ServiceLevel, TrafficClass: f.TrafficClass}
	if f.PKey == 0 {
		return service, nil
	}
	table, err := p.PKeys(p.number)
	if err == nil {
		service.PKeyIndex, err = findPKey(table, f.PKey)
	}
	return service, err
}

// findPKey prefers full membership of the partition, whichever was asked for.
func findPKey(table []uint16, key uint16) (index uint16, err error) {
	for _, form := range []uint16{key | fullMember, key &^ fullMember} {
		if i := slices.Index(table, form); i >= 0 && form&^fullMember != 0 {
			return uint16(i), nil
		}
	}
	valid := slices.DeleteFunc(slices.Clone(table), func(k uint16) bool { return k&^fullMember == 0 })
	return 0, fmt.Errorf("it has no partition key %#x, only %#x", key, valid)
}

// prescribedGID is chooseGID, limited to one entry of the table if an index is given.
func prescribedGID(state ibv.Port, index *uint8) (ibv.GID, error) {
	if index == nil || !state.Active {
		return chooseGID(state)
	}
	state.GIDs = slices.DeleteFunc(slices.Clone(state.GIDs), func(g ibv.GID) bool { return g.Index != *index })
	gid, err := chooseGID(state)
	if err != nil {
		err = fmt.Errorf("%w at GID index %d", err, *index)
	}
	return gid, err
}
