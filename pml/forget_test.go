package pml_test

import (
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
)

func TestAForgottenMemberIsKeptOnlyForItsContexts(t *testing.T) {
	m := setup{Members: 1}.start(t)[0]
	m.Lock()
	defer m.Unlock()
	control := m.Control()
	wantRemembered := func(want ...fault.Verdict) {
		t.Helper()
		if got := control.Verdicts(); !slices.Equal(got, want) {
			t.Errorf("the verdicts are %v, want %v", got, want)
		}
	}
	old := m.Open(1, []int{0, 2})
	for member := 1; member <= 3; member++ {
		control.Convict(fault.Verdict{Member: member, Cause: fault.Exited}, fault.Recorded)
	}
	forgotten := &fault.Forgotten{From: 1, To: 6, Kept: []int{3, 5}}
	control.ForgetMembers(forgotten)
	wantRemembered(fault.Verdict{Member: 2, Cause: fault.Exited}, fault.Verdict{Member: 3, Cause: fault.Exited})
	for member, want := range []fault.Cause{0, fault.ForgottenCause, fault.Exited, fault.Exited, fault.ForgottenCause, 0, 0} {
		if got := control.Verdict(member); got != want || control.Failed(member) != (want != 0) {
			t.Errorf("member %d has the verdict %v, want %v", member, got, want)
		}
	}

	late := m.Open(2, []int{4, 0})
	if len(old.Failures()) != 1 || old.Failures()[0].Cause != fault.Exited || len(late.Failures()) != 1 || !late.Failed(0) {
		t.Errorf("the failures are %v in the old context, and %v in the new", old.Failures(), late.Failures())
	}
	control.Discard(1)
	control.Discard(2)
	control.ForgetMembers(forgotten)
	wantRemembered(fault.Verdict{Member: 3, Cause: fault.Exited})
}
