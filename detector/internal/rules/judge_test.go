package rules

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

func exited(member int) fault.Verdict { return fault.Verdict{Member: member, Cause: fault.Exited} }
func left(member int) fault.Verdict   { return fault.Verdict{Member: member, Cause: fault.Left} }

// trial drives a judge through made-up time.
type trial struct {
	*testing.T
	*Machine
	now time.Time
}

const trialTTL = 3 * time.Second

func newTrial(t *testing.T, self, size int) *trial {
	start := time.Unix(1000, 0)
	return &trial{T: t, Machine: New(self, size, trialTTL, start), now: start}
}

// pass lets time go by with our own lease renewed as it should be.
func (t *trial) pass(d time.Duration) {
	for ; d > 0; d -= RenewalPeriod(trialTTL) {
		t.now = t.now.Add(min(d, RenewalPeriod(trialTTL)))
		t.Renewed(t.now)
	}
}

func (t *trial) expect(want ...Order) (wake time.Time) {
	t.Helper()
	got, wake := t.judgeOrders(t.now)
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got orders %+v, want %+v", got, want)
	}
	return wake
}

var (
	probeOne   = Order{Action: ProbeAccused, Member: 1, Revision: 10}
	convictOne = Order{Action: ConvictAccused, Member: 1, Revision: 10}
)

// accusing returns a trial in which member 1 is being probed.
func accusing(t *testing.T) *trial {
	trial := newTrial(t, 0, 3)
	trial.expired(trial.now, 1, 10)
	trial.expect(probeOne)
	return trial
}

func TestJudgeConvictsOnSilence(t *testing.T) {
	j := accusing(t)
	j.expect()
	j.pass(ProbeWindow(trialTTL))
	j.Probed(j.now, probeOne, false)
	j.expect(convictOne)
	if !j.convicted(1) || j.convicted(1) {
		t.Fatal("a verdict must be news exactly once")
	}
	j.expired(j.now, 1, 11)
	if wake := j.expect(); !wake.IsZero() {
		t.Fatalf("an idle judge asks to be woken at %v", wake)
	}
}

func TestJudgeGivesAMemberThatAnswersItsGrace(t *testing.T) {
	j := accusing(t)
	for began := j.now; j.now.Sub(began) < LeaseGrace; {
		j.Probed(j.now, probeOne, true)
		j.pass(j.expect().Sub(j.now))
		j.expect(probeOne)
	}
	j.Probed(j.now, probeOne, true)
	j.expect(convictOne)
}

func TestJudgeRestartsTheGraceAfterItsOwnOutage(t *testing.T) {
	j := accusing(t)
	j.Probed(j.now, probeOne, true)
	j.now = j.now.Add(2 * LeaseGrace)
	j.Renewed(j.now)
	j.pass(trialTTL)
	j.expect(probeOne)
	j.Probed(j.now, probeOne, true)
	j.expect()
}

func TestJudgeDropsTheCaseOnANewLease(t *testing.T) {
	j := accusing(t)
	j.restored(1, 12)
	j.Probed(j.now, probeOne, false)
	j.expired(j.now, 1, 11) // from the other watch, late
	j.expect()

	j.expired(j.now, 1, 13)
	j.restored(1, 12)
	j.Probed(j.now, probeOne, false) // about the earlier expiry
	j.expect(Order{Action: ProbeAccused, Member: 1, Revision: 13})
}

func TestJudgeDistrustsAProbeDuringItsOwnTrouble(t *testing.T) {
	for name, trouble := range map[string]func(*trial){
		"frozen or cut off": func(j *trial) { j.now = j.now.Add(trialTTL) },
		"own lease lost":    func(j *trial) { j.expired(j.now, 0, 11) },
	} {
		t.Run(name, func(t *testing.T) {
			j := accusing(t)
			trouble(j)
			j.Probed(j.now, probeOne, false)
			j.expect()
			j.Renewed(j.now)
			if wake := j.expect(); wake.Sub(j.now) != trialTTL {
				t.Fatalf("waits %v after regaining etcd, want a TTL", wake.Sub(j.now))
			}
			j.pass(trialTTL)
			j.expect(probeOne)
		})
	}
}

func TestJudgeProbesAgainAfterAFailedConviction(t *testing.T) {
	j := accusing(t)
	j.Probed(j.now, probeOne, false)
	j.expect(convictOne)
	j.Dismissed(j.now, convictOne)
	j.pass(j.expect().Sub(j.now))
	j.expect(probeOne)
}

func TestJudgesTakeTurnsToProbe(t *testing.T) {
	const size = 64
	var first []int
	for self := range size {
		j := newTrial(t, self, size)
		j.convicted(63)
		j.expired(j.now, 61, 10)
		orders, wake := j.judgeOrders(j.now)
		if len(orders) > 0 {
			first = append(first, self)
		} else if self != 61 && (wake.IsZero() || wake.Sub(j.now) > trialTTL) {
			t.Fatalf("member %d would wait until %v", self, wake)
		}
	}
	if want := []int{0, 1, 2, 62, 63}; !slices.Equal(first, want) {
		t.Fatalf("members %v probe at once, want %v", first, want)
	}
}

func TestJudgeRecordsReports(t *testing.T) {
	j := newTrial(t, 0, 4)
	j.LeaseLost() // proof needs no good standing
	later := j.now.Add(time.Second)
	j.Reported(exited(1), later)
	j.Reported(exited(2), later)
	j.Reported(left(3), later)
	j.Reported(exited(1), j.now)
	j.expect(Order{Action: RecordReport, Member: 1, Cause: fault.Exited})

	j.convicted(2)
	j.Reported(exited(2), j.now)
	j.now = j.expect()
	j.expect(Order{Action: RecordReport, Member: 3, Cause: fault.Left})
	if got, want := j.Unrecorded(), []fault.Verdict{exited(1), left(3)}; !slices.Equal(got, want) {
		t.Fatalf("unrecorded: got %v, want %v", got, want)
	}
}
