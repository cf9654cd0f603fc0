//go:build verbs

package verbs

import (
	"slices"
	"sort"
	"sync"

	"github.com/muster-ft/muster/internal/datatype"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// Memory is the set of allocations that stay registered from their first use on a device until they
// are removed. That alone gives no peer any access. The zero Memory is empty, and it is safe for
// concurrent use.
type Memory struct {
	mu     sync.Mutex
	blocks []block // by address
}

type block struct {
	bytes   []byte
	regions map[*device]*ibv.Region
}

// last returns the index of the last block that starts at or before buffer, or -1.
func (m *Memory) last(buffer []byte) int {
	start := datatype.Address(buffer)
	return sort.Search(len(m.blocks), func(i int) bool { return datatype.Address(m.blocks[i].bytes) > start }) - 1
}

// holding returns the index of the block that holds all of buffer, or -1.
func (m *Memory) holding(buffer []byte) int {
	end := func(b []byte) uintptr { return datatype.Address(b) + uintptr(len(b)) }
	if i := m.last(buffer); i >= 0 && end(buffer) <= end(m.blocks[i].bytes) {
		return i
	}
	return -1
}

// Add notes an allocation.
func (m *Memory) Add(allocation []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blocks = slices.Insert(m.blocks, m.last(allocation)+1, block{allocation, map[*device]*ibv.Region{}})
}

// Remove ends the registrations of an allocation that no operation uses.
func (m *Memory) Remove(allocation []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := m.holding(allocation); i >= 0 {
		for d, region := range m.blocks[i].regions {
			d.check(region.Close())
		}
		m.blocks = slices.Delete(m.blocks, i, i+1)
	}
}

func (m *Memory) holds(buffer []byte) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.holding(buffer) >= 0
}

// region returns the lasting registration that covers buffer, or nil if there can be none.
func (m *Memory) region(d *device, buffer []byte) *ibv.Region {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := m.holding(buffer)
	if i < 0 {
		return nil
	}
	b := m.blocks[i]
	if b.regions[d] == nil {
		access := ibv.LocalWrite
		if d.Windows {
			access |= ibv.BindWindows
		}
		// The buffer alone may still fit the limit, so a refusal is not worth a warning yet.
		if region, err := d.Register(b.bytes, access); err == nil {
			b.regions[d] = region
		}
	}
	return b.regions[d]
}

// leave ends the registrations on a device that is closing.
func (m *Memory) leave(d *device) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range m.blocks {
		if region := b.regions[d]; region != nil {
			d.check(region.Close())
			delete(b.regions, d)
		}
	}
}
