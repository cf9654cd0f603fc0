package fsm

import "testing"

type rule = Rule[uint8, uint8]

func TestOnlyARuleChangesTheState(t *testing.T) {
	table := New([]rule{{From: []uint8{1, 2}, On: 3, To: 0}})
	if table[1][3] != 0 || table[2][3] != 0 || table[4][3] != 4 || table[1][0] != 1 {
		t.Errorf("the table is %v", table)
	}
}

func TestRulesMustNotOverlap(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("two rules for one transition were accepted")
		}
	}()
	New([]rule{{From: []uint8{1}, To: 2}, {From: []uint8{0, 1}, To: 3}})
}
