package network

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
)

func (l *memoryLink) Admit(grant uint64) { l.mine.admitted[grant] = true }

func (l *memoryLink) Suspend(grant uint64) bool {
	delete(l.mine.admitted, grant)
	return !l.theirs.updating || l.theirs.writingTo != grant
}

// mapping is the memory of a grant.
type mapping struct {
	l      *memoryLink
	region wire.Region
}

func (l *memoryLink) Map(region *wire.Region, _ int) wire.Mapping { return mapping{l, *region} }

func (m mapping) Read(dst []byte, offset int) bool {
	n, err := m.l.Get(dst, m.region, offset)
	return err == nil && n == len(dst) && !m.l.broken
}

func (m mapping) Write(src []byte, offset int) bool {
	return m.writing(func(memory []byte) { copyInTwo(memory[offset:], src) })
}

func (m mapping) Update(u *datatype.Update, offset, size int) bool {
	l, word := m.l, exposed(m.region)[offset:][:size]
	if !l.theirs.admitted[wire.Ticket(&m.region)] || !datatype.IsWord(word) {
		return false
	}
	return m.writing(func([]byte) {
		l.mine.updating = true
		sending(true)
		stumble()
		u.Apply(word)
		l.mine.updating = false
	})
}

// writing asks first, as Put does.
func (m mapping) writing(write func(memory []byte)) bool {
	l, grant := m.l, wire.Ticket(&m.region)
	if l.broken || l.allows(grant) != nil {
		return false
	}
	l.mine.writing, l.mine.writingTo = true, grant
	write(exposed(m.region))
	l.mine.writing = false
	l.theirs.process.Stir()
	return true
}
