package launch

import (
	"os"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
)

// The verdict on the killed rank is held, so it is the last in etcd although that death was the first.
func TestAHeldVerdictHidesNoLaterLoss(t *testing.T) {
	s := &supervisor{ranks: []*rank{
		{verdict: fault.Exited, diedAt: 1, convictedAt: 3, status: syscall.WaitStatus(syscall.SIGKILL)},
		{verdict: fault.Exited, diedAt: 2, convictedAt: 1},
		{verdict: fault.Evicted, diedAt: 3, convictedAt: 2},
	}}
	for i, r := range s.ranks {
		r.number, r.pid, r.member = i, os.Getpid(), sys.Identify(os.Getpid())
	}
	if code, err := s.judgeRanks(); code != exitSignalBase+int(syscall.SIGKILL) || err == nil {
		t.Errorf("the status is %d (%v), although rank 2 was lost after the only rank that exited 0", code, err)
	}
}

func TestARetirementCountsOnlyIfTheJobIsUnfinished(t *testing.T) {
	const retired = exitSignalBase + int(syscall.SIGTERM)
	for _, test := range []struct {
		other       fault.Cause
		exit, want  int
		jobFinished bool
	}{{0, 0, 0, true}, {fault.Left, 0, retired, false}, {fault.Left, retired, retired, false}, {fault.Left, 7, 7, false}} {
		s := &supervisor{ended: test.jobFinished, ranks: []*rank{
			{verdict: fault.Left, status: syscall.WaitStatus(retired << 8)},
			{verdict: test.other, status: syscall.WaitStatus(test.exit << 8)},
		}}
		for i, r := range s.ranks {
			r.number, r.pid, r.member = i, os.Getpid(), sys.Identify(os.Getpid())
		}
		if code, err := s.judgeRanks(); code != test.want || err != nil {
			t.Errorf("%+v: the status is %d (%v)", test, code, err)
		}
	}
}
