package shm

import (
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
)

const mappedGrant = wire.FirstGrant + 1

// mappedWord returns a word of the owner's that the origin has mapped, and may update.
func mappedWord(t *testing.T) (m wire.Mapping, word *uint64, origin, owner *link) {
	_, origin, owner, _ = rings(t)
	word = new(uint64)
	origin.peer = process{fd: -1, pid: 1, mapped: map[uint64][]byte{1: datatype.Value(word).Extent()}}
	region := ticketed(mappedGrant)
	if origin.Map(&region, 8) != nil {
		t.Fatal("memory was mapped without a grant")
	}
	owner.Grant(mappedGrant)
	owner.Admit(mappedGrant)
	if origin.Map(&region, 9) != nil {
		t.Fatal("a mapping is larger than its segment")
	}
	return origin.Map(&region, 8), word, origin, owner
}

func TestAMappingEndsWithItsAccess(t *testing.T) {
	for name, c := range map[string]struct {
		act           func(origin, owner *link)
		copies, swaps bool
	}{
		"admitted":          {func(_, _ *link) {}, true, true},
		"suspended":         {func(_, owner *link) { owner.Suspend(mappedGrant) }, true, false},
		"admitted again":    {func(_, owner *link) { owner.Suspend(mappedGrant); owner.Admit(mappedGrant) }, true, true},
		"displaced":         {func(_, owner *link) { owner.Admit(mappedGrant + recallSlots) }, true, false},
		"another suspended": {func(_, owner *link) { owner.Suspend(mappedGrant + recallSlots) }, true, true},
		"recalled":          {func(_, owner *link) { owner.Recall(mappedGrant) }, false, false},
		"sealed":            {func(_, owner *link) { owner.Seal(0) }, false, false},
		"forgotten":         {func(origin, _ *link) { origin.peer.mapped[1] = nil; origin.Forget(1) }, false, false},
		"closed":            {func(origin, _ *link) { origin.peer.mapped[1] = nil; origin.Close(0) }, false, false},
	} {
		m, word, origin, owner := mappedWord(t)
		c.act(origin, owner)
		seven := uint64(7)
		if done := m.Write(datatype.Value(&seven).Extent(), 0); done != c.copies || (*word == 7) != done || m.Read(make([]byte, 8), 0) != done {
			t.Errorf("%s: Write gave %v and left %d, or Read disagrees", name, done, *word)
		}
		if done := m.Update(&datatype.Update{Op: datatype.Overwrite, Operand: 9}, 0, 8); done != c.swaps || (*word == 9) != done {
			t.Errorf("%s: Update gave %v and left %d", name, done, *word)
		}
		if owner.theirs.writing.Load() != 0 {
			t.Errorf("%s: a write still shows", name)
		}
	}
}

func TestSuspendWaitsForAnUpdateAndRecallForAnyWrite(t *testing.T) {
	_, _, origin, owner := mappedWord(t)
	origin.mine.writing.Store(writingTo(mappedGrant))
	if !owner.Suspend(mappedGrant) {
		t.Error("Suspend waits for a put")
	}
	origin.mine.writing.Store(writingTo(mappedGrant) | updating)
	if owner.Suspend(mappedGrant) || owner.Recall(mappedGrant) {
		t.Error("an update was not waited for")
	}
	if !owner.Suspend(mappedGrant + 1) {
		t.Error("Suspend waits for an update under another grant")
	}
}
