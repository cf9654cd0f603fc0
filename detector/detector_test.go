package detector

import (
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
)

func TestReportsReachEveryoneInOneOrder(t *testing.T) {
	c := newCluster(t)
	m := c.form(4)
	m[0].Report(exited(3), true)
	m[1].wantVerdicts(t, exited(3))
	m[3].wantEnd(t, fault.Fenced{Cause: fault.Exited}, "")

	m[1].Report(left(3), true) // too late to change the cause
	m[1].Report(left(2), false)
	m[0].wantVerdicts(t, exited(3), left(2))
	m[1].wantVerdicts(t, exited(3), left(2))
}

func TestReportOutlastsAnOutage(t *testing.T) {
	c := newCluster(t)
	m := c.form(3)
	m[0].cutOff()
	m[0].Report(exited(2), true)
	eventually(t, "the reporter's lease expires", func() bool { return len(c.keys("/leases/0")) == 0 })
	m[0].heal()
	m[1].wantVerdicts(t, exited(2))
}

func TestFrozenMemberIsConvictedAndFenced(t *testing.T) {
	c := newCluster(t)
	m := c.form(3)
	m[1].freeze()
	m[0].wantVerdicts(t, expired(1))
	m[2].wantVerdicts(t, expired(1))

	m[1].Report(exited(0), true)
	m[1].heal()
	m[1].wantEnd(t, fault.Fenced{Cause: fault.LeaseExpired}, "")
	wantError(t, m[1].Abort(t.Context(), "from beyond"), fault.ErrFenced, "")
	for _, name := range []string{"/verdicts/0", "/events/end", "/restored/1"} {
		if keys := c.keys(name); len(keys) > 0 {
			t.Fatalf("a fenced member wrote to the job's history: %v", keys)
		}
	}
}

func TestMemberThatAnswersSurvivesLosingEtcd(t *testing.T) {
	c := newCluster(t)
	m := c.form(2)
	m[1].cutOff()
	eventually(t, "member 1 is probed twice", func() (twice bool) {
		m[1].set(func() { twice = m[1].probes >= 2 })
		return twice
	})
	m[1].heal()
	eventually(t, "member 1 has a lease again", func() bool { return len(c.keys("/leases/1")) == 1 })
	must(t, m[0].Leave(t.Context()))
	m[1].wantVerdicts(t, left(0))
}

func TestLosingEveryLeaseAtOnceLosesNobody(t *testing.T) {
	c := newCluster(t)
	m := c.form(6)
	for _, lease := range c.keys("/leases/") {
		must(t, etcdclient.Revoke(t.Context(), c.admin, lease)) // on a slow machine it may have run out by itself
	}
	eventually(t, "all have new leases", func() bool { return len(c.keys("/restored/")) == len(m) })
	m[5].freeze()
	for _, survivor := range m[:5] {
		survivor.wantVerdicts(t, expired(5))
	}
}

func TestVerdictIsLearntAcrossCompaction(t *testing.T) {
	c := newCluster(t)
	m := c.form(3)
	m[0].cutOff()
	m[1].Report(exited(2), true)
	m[1].wantVerdicts(t, exited(2))
	later, err := c.admin.Put(t.Context(), "unrelated", "")
	must(t, err)
	_, err = c.admin.Compact(t.Context(), later.Header.Revision)
	must(t, err)

	m[0].heal()
	m[0].wantVerdicts(t, exited(2))
	must(t, m[1].Leave(t.Context()))
	m[0].wantVerdicts(t, exited(2), left(1))
}

func TestAbortGivesItsReasonEvenToAMemberThatWasAway(t *testing.T) {
	c := newCluster(t)
	c.ttl = time.Minute
	m := c.form(3)
	m[2].cutOff()
	must(t, m[1].Abort(t.Context(), "bad mesh"))
	m[2].heal()
	for _, other := range []*member{m[0], m[2]} {
		other.wantEnd(t, fault.ErrAborted, "by rank 1: bad mesh")
		must(t, other.Leave(t.Context()))
	}
	c.wantEmpty()
}

func TestLostRecordAbortsTheJob(t *testing.T) {
	c := newCluster(t)
	m := c.form(2)
	_, err := c.admin.Delete(t.Context(), "/muster/", clientv3.WithPrefix())
	must(t, err)
	for _, each := range m {
		each.wantEnd(t, fault.ErrAborted, "the job's record was lost")
		each.Stop()
	}
	c.wantEmpty()
}

func TestLastToLeaveRemovesTheKeys(t *testing.T) {
	c := newCluster(t)
	m := c.form(3)
	must(t, m[0].Leave(t.Context()))
	m[1].wantVerdicts(t, left(0))
	m[1].Report(exited(2), false) // still waiting its turn when the reporter leaves
	must(t, m[1].Leave(t.Context()))
	m[2].Stop()
	c.wantEmpty()
}

func TestFinishDoesNotWaitLongForEtcd(t *testing.T) {
	c := newCluster(t)
	m := c.form(1)[0]
	m.cutOff()
	wantError(t, m.Finish(t.Context()), nil, c.etcd.Endpoints[0])
	must(t, m.Leave(t.Context()))
}

// reporter reports from inside the call, as code that holds its own lock there does.
type reporter struct{ *member }

func (r reporter) Convicted(v fault.Verdict) {
	r.Report(exited(v.Member+1), true)
	r.member.Convicted(v)
}

func TestObserverMayReport(t *testing.T) {
	c := newCluster(t)
	first := c.join(0, 3)
	leaver := c.join(1, 3)
	c.join(2, 3)
	must(t, leaver.Leave(t.Context()))
	_, err := first.Form(t.Context())
	must(t, err)
	first.Observe(reporter{first})
	first.wantVerdicts(t, left(1), exited(2))
	must(t, first.Leave(t.Context()))
	if verdicts := c.keys("/verdicts/"); len(verdicts) > 0 {
		t.Fatalf("an abandoned job still has %v", verdicts)
	}
}
