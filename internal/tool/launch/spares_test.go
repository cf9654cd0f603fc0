package launch

import (
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/roster"
)

func TestASpareThatReturnedIsUnusedThoughEventsRepeat(t *testing.T) {
	var said transcript
	spare := &rank{number: 2, spare: true}
	s := &supervisor{job: &job{}, spares: map[int]*rank{2: spare}, notices: startNotices(newSink("", &said, nil))}
	taken := roster.Event{Kind: roster.Claimed, Revision: 7, Claim: roster.Claim{Members: []int{0, 2}, Spares: []int{2}}}
	returned := roster.Event{Kind: roster.Claimed, Revision: 9, Claim: roster.Claim{Returned: []int{2}}}
	for _, e := range []roster.Event{taken, returned, taken} {
		s.learn(e)
	}
	<-s.notices.printed
	const want = "muster: spare 2 joined as rank 1\nmuster: spare 2 was not taken, and waits again\n"
	if !spare.unused() || said.String() != want {
		t.Errorf("unused is %v, and the launcher said %q", spare.unused(), &said)
	}
}

func TestASpareThatIsDismissedBeforeItJoinsHasNotFailed(t *testing.T) {
	var said transcript
	working, spare := &rank{member: sys.Process{PID: 1}}, &rank{number: 1, spare: true, verdict: fault.Exited}
	s := &supervisor{job: &job{}, ranks: []*rank{working, spare}, notices: startNotices(newSink("", &said, nil))}
	s.announceExit(spare)
	s.notices.printf("the end")
	if <-s.notices.printed; said.String() != "muster: the end\n" {
		t.Errorf("the launcher said %q", &said)
	}
}
