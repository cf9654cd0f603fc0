package shm

import "github.com/muster-ft/muster/internal/base/wire"

// recallSlots is how many grants can follow one before their recall may end it too.
const recallSlots = 64

func (l *link) Grant(grant uint64) { l.mine.firstGrant.CompareAndSwap(0, grant) }

func (l *link) Holds(grant uint64) bool { return !l.isRecalled(grant) }

// Recall stores and then loads, as Put does, so one of the two sees the other.
func (l *link) Recall(grant uint64) bool {
	if word := &l.mine.recalled[grant%recallSlots]; word.Load() < grant {
		word.Store(grant)
	}
	return l.theirs.writing.Load()&^updating != writingTo(grant)
}

// isRecalled also holds for a grant of an earlier link, where its recall would have been written.
func (l *link) isRecalled(ticket uint64) bool {
	if ticket < wire.FirstGrant {
		return false
	}
	first := l.theirs.firstGrant.Load()
	return first == 0 || ticket < first || ticket <= l.theirs.recalled[ticket%recallSlots].Load()
}
