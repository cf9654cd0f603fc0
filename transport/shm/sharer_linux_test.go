package shm

import (
	"errors"
	"testing"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport"
)

func TestAGrantHoldsOnItsLinkUntilItIsRecalled(t *testing.T) {
	const stale, first, second = wire.FirstGrant + 1, wire.FirstGrant + 2, wire.FirstGrant + 3
	_, origin, owner, _ := rings(t)
	memory := make([]byte, 1)
	origin.peer = process{fd: -1, pid: 1, mapped: map[uint64][]byte{1: memory}}
	check := func(grant uint64, want error) {
		t.Helper()
		region := ticketed(grant)
		memory[0] = 0
		_, put := origin.Put([]byte{1}, region, 0)
		_, get := origin.Get(make([]byte, 1), region, 0)
		if !errors.Is(put, want) || !errors.Is(get, want) || (memory[0] == 1) != (want == nil) || origin.Holds(grant) != (want == nil) {
			t.Fatalf("Put gave %v and left %d, and Get gave %v; want %v", put, memory[0], get, want)
		}
	}
	check(stale, transport.ErrRefused)
	owner.Grant(first)
	owner.Grant(second)
	check(stale, transport.ErrRefused)
	check(first, nil)

	origin.mine.writing.Store(writingTo(second))
	if !owner.Recall(first) || owner.Recall(second) {
		t.Fatal("a recall waits for a write under its own grant, and no other")
	}
	check(first, transport.ErrRefused)
	check(second, transport.ErrRefused)
	if owner.Grant(first + recallSlots); !owner.Recall(second) {
		t.Fatal("the write is over")
	}
	check(first+recallSlots, nil)
}
