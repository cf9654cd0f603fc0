package detector

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

// advance adds revisions, as other users of an etcd do.
func (c *cluster) advance(revisions int) {
	for range revisions {
		_, err := c.admin.Put(c.t.Context(), "other", "")
		must(c.t, err)
	}
}

func TestAVerdictIsLearntAfterARestore(t *testing.T) {
	c := newCluster(t)
	etcd := c.moveToServers(1)[0]
	m := c.form(3)
	restore := etcd.backUp()
	c.advance(60)
	// The watches move on only with an event of their own.
	for key := range c.keys("/leases/1") {
		_, err := c.admin.Delete(t.Context(), key)
		must(t, err)
	}
	for _, each := range m {
		eventually(t, "the new lease is heard of", func() bool {
			each.Detector.mu.Lock()
			defer each.Detector.mu.Unlock()
			return each.rules.RestoredAt(1) > 60
		})
	}
	restore()
	m[1].freeze()
	for _, survivor := range []*member{m[0], m[2]} {
		survivor.wantVerdicts(t, expired(1))
		survivor.wantNoEnd(t)
	}
}

func TestARestoreThatForgetsAVerdictAbortsTheJob(t *testing.T) {
	c := newCluster(t)
	etcd := c.moveToServers(1)[0]
	m := c.form(3)
	restore := etcd.backUp()
	m[2].cutOff()
	m[0].Report(exited(2), true)
	m[0].wantVerdicts(t, exited(2))
	m[1].wantVerdicts(t, exited(2))
	restore()
	for _, survivor := range m[:2] {
		survivor.wantEnd(t, fault.ErrAborted, "restored from an older backup")
	}
	m[2].heal()
	m[2].wantEnd(t, fault.ErrAborted, "restored from an older backup")
}

func TestARestoreFromBeforeTheJobAbortsIt(t *testing.T) {
	c := newCluster(t)
	restore := c.moveToServers(1)[0].backUp()
	m := c.form(2)
	restore()
	for _, each := range m {
		each.wantEnd(t, fault.ErrAborted, "restored from a backup older than the job")
	}
}

func TestAFullEtcdIsWarnedOfAndConvictsOnceItHasRoom(t *testing.T) {
	c := newCluster(t)
	m := c.form(3)
	status, err := c.admin.Status(t.Context(), c.etcd.Endpoints[0])
	must(t, err)
	alarm := &etcdserverpb.AlarmRequest{
		Action: etcdserverpb.AlarmRequest_ACTIVATE, Alarm: etcdserverpb.AlarmType_NOSPACE, MemberID: status.Header.MemberId,
	}
	_, err = etcdserverpb.NewMaintenanceClient(c.admin.ActiveConnection()).Alarm(t.Context(), alarm)
	must(t, err)
	m[2].freeze()
	m[0].wantWarning(t, "NOSPACE")
	_, err = c.admin.AlarmDisarm(t.Context(), &clientv3.AlarmMember{})
	must(t, err)
	m[0].wantVerdicts(t, expired(2))
	m[1].wantVerdicts(t, expired(2))
}

func TestAnOutageAndALostLeaseAreWarnedOf(t *testing.T) {
	c := newCluster(t)
	m := c.form(2)[1]
	m.cutOff()
	m.wantWarning(t, "etcd is unreachable")
	eventually(t, "the lease expires", func() bool { return len(c.keys("/leases/1")) == 0 })
	m.heal()
	m.wantWarning(t, "etcd is back")
	m.wantWarning(t, "lost its lease")
}

func TestANameIsUsedAgainWhileAFollowerIsStalled(t *testing.T) {
	c := newCluster(t)
	c.ttl = defaultLeaseTTL
	leader, followers := roles(c.moveToServers(3))
	c.administerThrough(leader)
	old := c.form(1)[0]
	eventually(t, "the follower has the old run", func() bool { return followers[0].Server.KV().Rev() == leader.Server.KV().Rev() })
	resume := followers[0].stall()
	must(t, old.Finish(t.Context()))

	// A watch from the present of the stalled member begins before the old run's deletion.
	draft, err := roster.Draft(t.Context(), c.admin, "a/job", roster.Record{Size: 1, Owned: true})
	must(t, err)
	must(t, draft.Publish(t.Context(), nil, nil))
	cfg := c.etcd
	cfg.Endpoints = []string{leader.endpoint()}
	client, run, err := roster.Connect(t.Context(), cfg, "a/job")
	must(t, err)
	defer func() { must(t, client.Close()) }()
	client.SetEndpoints(followers[0].endpoint())
	eventually(t, "the client has moved", func() bool {
		found, err := client.Get(t.Context(), "other", clientv3.WithSerializable())
		return err == nil && found.Header.MemberId == uint64(followers[0].Server.MemberID())
	})
	feed, err := run.Follow(t.Context(), roster.Expiries)
	must(t, err)
	resume()
	must(t, draft.Conclude(t.Context(), roster.End{Member: roster.Launcher}))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var kinds []roster.Kind
	feed.Run(ctx, func(e roster.Event) {
		if e.Kind == roster.Lost || e.Kind == roster.Ended {
			kinds = append(kinds, e.Kind)
			cancel()
		}
	})
	if len(kinds) == 0 || kinds[0] != roster.Ended {
		t.Fatalf("the feed told %v, want the end (%v) first", kinds, roster.Ended)
	}
}

func TestWatchesLeaveAStalledFollower(t *testing.T) {
	c := newCluster(t)
	c.ttl = time.Minute
	leader, followers := roles(c.moveToServers(3))
	c.administerThrough(leader)
	// The members have only one follower to begin with, so all their watches are there.
	all := c.etcd.Endpoints
	c.etcd.Endpoints = []string{followers[0].endpoint()}
	m := c.form(3)
	for _, each := range m {
		each.client.SetEndpoints(all...)
	}
	followers[0].stall()
	run, err := roster.Find(t.Context(), c.admin, "a/job")
	must(t, err)
	_, err = run.Convict(t.Context(), roster.Launcher, exited(2))
	must(t, err)
	m[0].wantVerdicts(t, exited(2))
	m[1].wantVerdicts(t, exited(2))
	m[2].wantEnd(t, fault.ErrFenced, "exited")
}

func TestStatusRequestsAreAnsweredWithAStalledFollower(t *testing.T) {
	c := newCluster(t)
	c.ttl = time.Minute
	leader, followers := roles(c.moveToServers(3))
	c.administerThrough(leader)
	all := c.etcd
	c.etcd.Endpoints = []string{leader.endpoint()}
	m := c.form(1)[0]
	m.update(func() { m.describe = func() []byte { return []byte("well") } })
	client, run, err := roster.Connect(t.Context(), all, "a/job")
	must(t, err)
	defer func() { must(t, client.Close()) }()
	followers[0].stall()
	for range 2 {
		var got string
		must(t, run.RequestStatus(t.Context(), 3*time.Second, func(_ int, reply []byte) bool {
			got = string(reply)
			return false
		}))
		if got != "well" {
			t.Fatalf("got the reply %q", got)
		}
	}
}

func TestAJobOutlivesEveryLeaseWhileItIsSuspended(t *testing.T) {
	c := newCluster(t)
	m := c.form(3)
	for _, each := range m {
		each.cutOff()
	}
	leases, err := c.admin.Leases(t.Context())
	must(t, err)
	for _, lease := range leases.Leases {
		must(t, etcdclient.Revoke(t.Context(), c.admin, lease.ID))
	}
	m[2].freeze()
	m[0].heal()
	m[1].heal()
	for _, survivor := range m[:2] {
		survivor.wantVerdicts(t, expired(2))
		survivor.wantNoEnd(t)
	}
	must(t, m[0].Finish(t.Context()))
	m[1].Stop()
	c.wantEmpty()
}

func TestANewJobClearsAwayOnlyRunsThatWereAbandonedLongAgo(t *testing.T) {
	c := newCluster(t)
	for _, name := range []string{"abandoned", "attended"} {
		run, err := roster.Draft(t.Context(), c.admin, name, roster.Record{Size: 1})
		must(t, err)
		must(t, run.Publish(t.Context(), nil, nil))
		if name == "abandoned" {
			must(t, etcdclient.Revoke(t.Context(), c.admin, run.Lease))
		}
	}
	c.form(1)
	eventually(t, "the abandoned run has gone", func() bool { return len(c.keys("/abandoned/")) == 0 })
	if len(c.keys("/attended/")) == 0 {
		t.Error("a run whose lease stands was removed")
	}
}

func TestLoginsThatTakeLongerThanARenewalStillSucceed(t *testing.T) {
	c := newCluster(t)
	var busy atomic.Bool
	var logins atomic.Int64
	c.moveToServers(1, grpc.ChainUnaryInterceptor(
		func(ctx context.Context, request any, info *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
			if strings.HasSuffix(info.FullMethod, "/Authenticate") && busy.Load() {
				logins.Add(1)
				time.Sleep(2 * c.ttl) // as hashing does, it ignores the caller's deadline
			}
			return serve(ctx, request)
		}))
	ctx := t.Context()
	succeeds := func(_ any, err error) { must(t, err) }
	for _, name := range []string{"root", "ranks"} {
		succeeds(c.admin.UserAdd(ctx, name, "secret"))
		succeeds(c.admin.UserGrantRole(ctx, name, "root"))
	}
	succeeds(c.admin.AuthEnable(ctx))
	c.etcd.Username, c.etcd.Password = "root", "secret"
	root, err := clientv3.New(c.etcd)
	must(t, err)
	defer func() { must(t, root.Close()) }()
	c.etcd.Username = "ranks"
	m := c.form(4)

	busy.Store(true)
	succeeds(root.UserChangePassword(ctx, "ranks", "secret")) // that voids the tokens
	for _, each := range m {
		each.cutOff()
	}
	m[3].freeze()
	for _, survivor := range m[:3] {
		survivor.heal()
	}
	for _, survivor := range m[:3] {
		survivor.wantVerdicts(t, expired(3))
	}
	if n := logins.Load(); n < 3 || n > 3*3 {
		t.Errorf("%d logins by 3 members", n)
	}
	busy.Store(false)
}
