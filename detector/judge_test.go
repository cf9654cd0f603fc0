package detector

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

// trial drives a judge through made-up time.
type trial struct {
	*testing.T
	*judge
	now time.Time
}

const trialTTL = 3 * time.Second

func newTrial(t *testing.T, self, size int) *trial {
	start := time.Unix(1000, 0)
	return &trial{T: t, judge: newJudge(self, size, trialTTL, start), now: start}
}

// pass lets time go by with our own lease renewed as it should be.
func (t *trial) pass(d time.Duration) {
	for ; d > 0; d -= renewalPeriod(trialTTL) {
		t.now = t.now.Add(min(d, renewalPeriod(trialTTL)))
		t.renewed(t.now)
	}
}

func (t *trial) expect(want ...order) (wake time.Time) {
	t.Helper()
	got, wake := t.next(t.now)
	if !slices.Equal(got, want) {
		t.Fatalf("got orders %+v, want %+v", got, want)
	}
	return wake
}

var (
	probeOne   = order{action: probeAccused, member: 1, revision: 10}
	convictOne = order{action: convictAccused, member: 1, revision: 10}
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
	j.pass(probeWindow(trialTTL))
	j.probed(j.now, probeOne, false)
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
	for began := j.now; j.now.Sub(began) < leaseGrace; {
		j.probed(j.now, probeOne, true)
		j.pass(j.expect().Sub(j.now))
		j.expect(probeOne)
	}
	j.probed(j.now, probeOne, true)
	j.expect(convictOne)
}

func TestJudgeRestartsTheGraceAfterItsOwnOutage(t *testing.T) {
	j := accusing(t)
	j.probed(j.now, probeOne, true)
	j.now = j.now.Add(2 * leaseGrace)
	j.renewed(j.now)
	j.pass(trialTTL)
	j.expect(probeOne)
	j.probed(j.now, probeOne, true)
	j.expect()
}

func TestJudgeDropsTheCaseOnANewLease(t *testing.T) {
	j := accusing(t)
	j.restored(1, 12)
	j.probed(j.now, probeOne, false)
	j.expired(j.now, 1, 11) // from the other watch, late
	j.expect()

	j.expired(j.now, 1, 13)
	j.restored(1, 12)
	j.probed(j.now, probeOne, false) // about the earlier expiry
	j.expect(order{action: probeAccused, member: 1, revision: 13})
}

func TestJudgeDistrustsAProbeDuringItsOwnTrouble(t *testing.T) {
	for name, trouble := range map[string]func(*trial){
		"frozen or cut off": func(j *trial) { j.now = j.now.Add(trialTTL) },
		"own lease lost":    func(j *trial) { j.expired(j.now, 0, 11) },
	} {
		t.Run(name, func(t *testing.T) {
			j := accusing(t)
			trouble(j)
			j.probed(j.now, probeOne, false)
			j.expect()
			j.renewed(j.now)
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
	j.probed(j.now, probeOne, false)
	j.expect(convictOne)
	j.dismissed(j.now, convictOne)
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
		orders, wake := j.next(j.now)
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
	j.leaseLost() // proof needs no good standing
	later := j.now.Add(time.Second)
	j.reported(exited(1), later)
	j.reported(exited(2), later)
	j.reported(left(3), later)
	j.reported(exited(1), j.now)
	j.expect(order{action: recordReport, member: 1, cause: fault.Exited})

	j.convicted(2)
	j.reported(exited(2), j.now)
	j.now = j.expect()
	j.expect(order{action: recordReport, member: 3, cause: fault.Left})
	if got, want := j.unrecorded(), []fault.Verdict{exited(1), left(3)}; !slices.Equal(got, want) {
		t.Fatalf("unrecorded: got %v, want %v", got, want)
	}
}
