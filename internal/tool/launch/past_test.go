package launch

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
)

func TestForgettingKeepsTheExitCode(t *testing.T) {
	self := sys.Identify(os.Getpid())
	statuses := []syscall.WaitStatus{0, 3 << 8, 7 << 8, (exitSignalBase + syscall.WaitStatus(syscall.SIGTERM)) << 8,
		syscall.WaitStatus(syscall.SIGKILL), syscall.WaitStatus(syscall.SIGSEGV)}
	rapid.Check(t, func(t *rapid.T) {
		s := &supervisor{job: &job{}, ended: rapid.Bool().Draw(t, "ended")}
		s.MPI = rapid.Bool().Draw(t, "MPI")
		kinds := rapid.SliceOfN(rapid.SampledFrom(statuses), 1, 3).Draw(t, "statuses")
		causes := rapid.SliceOfN(rapid.SampledFrom([]fault.Cause{fault.Exited, fault.Left, fault.Evicted}), 1, 2).Draw(t, "causes")
		order := make([]int64, 100)
		for i := range order {
			order[i] = int64(i + 1)
		}
		for number, went := range rapid.Permutation(order).Draw(t, "order") {
			s.ranks = append(s.ranks, &rank{
				number: number, seat: number, pid: self.PID, member: self, spare: true, admitted: true, done: true, convictedAt: went,
				status: rapid.SampledFrom(kinds).Draw(t, "status"), verdict: rapid.SampledFrom(causes).Draw(t, "cause"),
			})
		}
		before := fmt.Sprint(s.outcome())
		s.dropForgotten(&fault.Forgotten{From: 1, To: len(order)})
		if after := fmt.Sprint(s.outcome()); after != before || len(s.ranks) > 1+3*len(kinds)*len(causes) {
			t.Fatalf("the outcome was %s, and is %s with %d processes left", before, after, len(s.ranks))
		}
	})
}
