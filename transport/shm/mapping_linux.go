package shm

import (
	"sync/atomic"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
)

// updating marks a writing word as that of an atomic update, so that Suspend does not wait for a long Put.
const updating = 1 << 63

// Admit stores only on a change, as the peer reads the line at every update.
func (l *link) Admit(grant uint64) {
	if word := &l.mine.admitted[grant%recallSlots]; word.Load() != grant {
		word.Store(grant)
	}
}

// Suspend stores and then loads, as Update does, so one of the two sees the other.
func (l *link) Suspend(grant uint64) bool {
	l.mine.admitted[grant%recallSlots].CompareAndSwap(grant, 0)
	return l.theirs.writing.Load() != writingTo(grant)|updating
}

// mapping is Get and Put for the memory of one grant, with all that they look up found once.
type mapping struct {
	// unmapped is set when the pointers below have ceased to be valid.
	unmapped *bool
	memory   []byte
	grant    uint64

	writing, recalled, admitted *atomic.Uint64
	farewell                    *atomic.Uint32
}

func (l *link) Map(region *wire.Region, size int) wire.Mapping {
	at, grant := wire.LocationOf(region), wire.Ticket(region)
	memory := l.peer.view(at, 0, size)
	if memory == nil || !l.Holds(grant) {
		return nil
	}
	return &mapping{
		unmapped: l.peer.unmappedFlag(at.Segment), memory: memory, grant: grant,
		writing: &l.mine.writing, farewell: &l.theirs.farewell,
		recalled: &l.theirs.recalled[grant%recallSlots], admitted: &l.theirs.admitted[grant%recallSlots],
	}
}

// unmappedFlag returns what is set when a segment is forgotten, as all are when the link is closed.
func (p *process) unmappedFlag(segment uint64) *bool {
	if p.unmapped == nil {
		p.unmapped = map[uint64]*bool{}
	}
	if p.unmapped[segment] == nil {
		p.unmapped[segment] = new(bool)
	}
	return p.unmapped[segment]
}

func (m *mapping) holds() bool { return m.farewell.Load() == 0 && m.recalled.Load() < m.grant }

func (m *mapping) Read(dst []byte, offset int) bool {
	if *m.unmapped {
		return false
	}
	datatype.CopySmall(dst, m.memory[offset:][:len(dst)])
	// The peer ends the access before it uses the memory for something else, so look after the copy.
	orderLoads(m.writing)
	return m.holds()
}

func (m *mapping) Write(src []byte, offset int) bool {
	if *m.unmapped {
		return false
	}
	dst := m.memory[offset:][:len(src)]
	// Either the peer's Seal or Recall sees this word, or we see theirs.
	m.writing.Swap(writingTo(m.grant))
	holds := m.holds()
	if holds {
		datatype.CopySmall(dst, src)
	}
	clearAfterStores(m.writing)
	return holds
}

func (m *mapping) Update(u *datatype.Update, offset, size int) bool {
	// Asking first keeps refused updates from holding up Suspend.
	if *m.unmapped || m.admitted.Load() != m.grant {
		return false
	}
	word := m.memory[offset:][:size]
	if !datatype.IsWord(word) {
		return false
	}
	m.writing.Swap(writingTo(m.grant) | updating)
	holds := m.holds() && m.admitted.Load() == m.grant
	if holds {
		u.Apply(word)
	}
	clearAfterStores(m.writing)
	return holds
}
