package detector

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/tool/etcdembed"
)

func TestRanksThatStartTogetherShareOneRun(t *testing.T) {
	c := newCluster(t)
	members := c.form(12)
	for _, m := range members {
		cards, err := m.Form(t.Context())
		must(t, err)
		if m.Run() != members[0].Run() || m.Run() == (roster.Run{}) {
			t.Fatalf("member %d is in another run", m.self)
		}
		for rank, card := range cards {
			if !bytes.Equal(card, members[rank].card) {
				t.Fatalf("member %d has card %v for rank %d, want %v", m.self, card, rank, members[rank].card)
			}
		}
	}
	must(t, members[3].Finish(t.Context()))
	members[0].wantEnd(t, roster.ErrFinished, "")
	for _, m := range members {
		must(t, m.Finish(t.Context()))
	}
	c.wantEmpty()
}

func TestJobOfOne(t *testing.T) {
	c := newCluster(t)
	must(t, c.form(1)[0].Finish(t.Context()))
	c.wantEmpty()
}

func TestJoinChecksItsConfig(t *testing.T) {
	for text, spoil := range map[string]func(*Config){
		"no name":     func(c *Config) { c.Job = "" },
		"size 0":      func(c *Config) { c.Size = 0 },
		"rank -1":     func(c *Config) { c.Rank = -1 },
		"TTL":         func(c *Config) { c.LeaseTTL = -time.Second },
		"no etcd":     func(c *Config) { c.Etcd.Endpoints = nil },
		"no probe fu": func(c *Config) { c.Probe = nil },
	} {
		cfg := configWithoutEtcd(t)
		spoil(&cfg)
		_, err := Join(t.Context(), cfg)
		wantError(t, err, fault.ErrInvalid, text)
	}
}

func configWithoutEtcd(t *testing.T) Config {
	return Config{
		Job: "job", Size: 2,
		Etcd:  clientv3.Config{Endpoints: []string{"unix://" + filepath.Join(t.TempDir(), "nobody")}},
		Probe: func(context.Context, roster.Target) error { return nil },
	}
}

func TestUnreachableEtcdIsNamedInBoundedTime(t *testing.T) {
	t.Parallel()
	cfg := configWithoutEtcd(t)
	_, err := Join(context.Background(), cfg)
	wantError(t, err, nil, "cannot reach etcd at "+cfg.Etcd.Endpoints[0])
}

// A launcher starts its first ranks while its etcd boots, which a busy disk can drag out.
func TestARankWaitsForAPrivateEtcdThatIsSlowToBoot(t *testing.T) {
	t.Parallel()
	server, err := etcdembed.Listen(t.TempDir())
	must(t, err)
	defer server.Close()
	cfg := configWithoutEtcd(t)
	cfg.Etcd.Endpoints = []string{server.Endpoint()}
	joined := make(chan error, 1)
	go func() {
		d, err := Join(t.Context(), cfg)
		if err == nil {
			d.Stop()
		}
		joined <- err
	}()
	select {
	case err := <-joined:
		t.Fatalf("it did not wait: %v", err)
	case <-time.After(5500 * time.Millisecond): // longer than any other etcd may take
	}
	must(t, server.Boot())
	server.Serve()
	must(t, <-joined)
}

func TestLiveRunRefusesAnotherSizeAndMakesADoubleASpare(t *testing.T) {
	c := newCluster(t)
	first := c.join(0, 2)
	_, err := c.tryJoin(1, 3)
	wantError(t, err, fault.ErrInvalid, "size 3, but the job is running with size 2")
	spare := c.join(0, 2)
	if spare.Member() != 2 {
		t.Fatalf("a second rank 0 is member %d", spare.Member())
	}

	second := c.join(1, 2)
	_, err = second.form(t.Context())
	must(t, err)
	must(t, second.Finish(t.Context()))
	first.Stop()
	spare.Stop()
	c.wantEmpty()
}

func TestAWaitingSpareKeepsNoRunAlive(t *testing.T) {
	c := newCluster(t)
	old := c.form(2)
	spare := c.join(5, 2)
	for _, m := range old {
		m.freeze()
	}
	if c.form(2)[0].Run() == spare.Run() {
		t.Fatal("the new ranks joined the old run")
	}
}

func TestASpareConvictsARankWhoseLeaseWentBeforeItCame(t *testing.T) {
	c := newCluster(t)
	only := c.form(1)[0]
	only.cutOff()
	eventually(t, "the lease expires", func() bool { return len(c.keys("/leases/")) == 0 })
	spare := c.join(1, 1)
	only.freeze()
	_, err := spare.form(t.Context())
	must(t, err)
	eventually(t, "the rank is convicted", func() bool { return len(c.keys("/verdicts/0")) == 1 })
}

func TestRunWithoutLeasesIsKeptWhileAMemberAnswers(t *testing.T) {
	c := newCluster(t)
	first := c.join(0, 2)
	first.cutOff()
	eventually(t, "the lease expires", func() bool { return len(c.keys("/leases/")) == 0 })
	if c.join(0, 2).Run() != first.Run() || c.join(1, 2).Run() != first.Run() {
		t.Fatal("a run with a live member was replaced")
	}
}

func TestCrashedRunIsReplacedAtOnce(t *testing.T) {
	c := newCluster(t)
	old := c.form(2)
	old[0].freeze()
	old[1].freeze()
	fresh := c.form(3)
	if fresh[0].Run() == old[0].Run() {
		t.Fatal("the new ranks joined the old run")
	}
	old[0].heal()
	old[0].wantEnd(t, fault.ErrAborted, "record was lost")
	old[0].Stop()
	must(t, fresh[0].Leave(t.Context()))
	fresh[1].wantVerdicts(t, left(0))
}

func TestNoRankJoinsARunThatCrashedElsewhereWhileForming(t *testing.T) {
	c := newCluster(t)
	c.members = append(c.members, &member{silent: true})
	old, err := roster.Draft(t.Context(), c.admin, "a/job", roster.Record{Size: 2})
	must(t, err)
	lease, err := c.admin.Grant(t.Context(), 2)
	must(t, err)
	slot := roster.Slot{Card: []byte{0}, TTL: 2 * time.Second}
	must(t, old.Publish(t.Context(), nil, &roster.Applicant{Slot: slot, Lease: lease.ID}))
	if c.join(1, 2).Run() == runOf(old) {
		t.Fatal("the new rank joined the old run")
	}
}

func TestNeitherRankNorSpareFormsWithAnotherWireVersion(t *testing.T) {
	c := newCluster(t)
	c.members = append(c.members, &member{silent: true})
	run, err := roster.Draft(t.Context(), c.admin, "a/job", roster.Record{Size: 2})
	must(t, err)
	lease, err := c.admin.Grant(t.Context(), 60)
	must(t, err)
	slot := roster.Slot{Card: []byte{0}, Host: "vintage", Process: sys.Identify(os.Getpid()), TTL: 2 * time.Second}
	must(t, run.Publish(t.Context(), nil, &roster.Applicant{Slot: slot, Lease: lease.ID}))
	for _, m := range []*member{c.join(1, 2), c.join(2, 2)} {
		_, err := m.form(t.Context())
		wantError(t, err, fault.ErrInvalid, "rank 0 on vintage has wire version 1")
	}
}

func TestNameIsFreeRightAfterTheEnd(t *testing.T) {
	c := newCluster(t)
	old := c.form(2)
	// As if its writer had died between the end record and the removal of the keys.
	must(t, old[0].roster.Conclude(t.Context(), roster.End{Aborted: true, Reason: "no input"}))
	fresh := c.form(2)
	old[1].wantEnd(t, fault.ErrAborted, "no input")
	old[0].Stop()
	old[1].Stop()
	fresh[0].Report(exited(1), true)
	fresh[0].wantVerdicts(t, exited(1))
}

func TestEveryWaiterNamesTheRanksThatNeverJoin(t *testing.T) {
	c := newCluster(t)
	waiters := []*member{c.join(0, 9), c.join(2, 9)}
	for _, m := range waiters {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := m.Form(ctx)
		wantError(t, err, context.Canceled, "ranks 1,3-8 of 9 never joined")
		must(t, m.Leave(ctx))
	}
	c.wantEmpty()
}

func TestFormGivesUpWithoutADeadline(t *testing.T) {
	c := newCluster(t)
	err := c.join(0, 2).awaitRanks(context.Background(), 100*time.Millisecond)
	wantError(t, err, context.DeadlineExceeded, "rank 1 of 2 never joined")
}

func TestRankThatDiesBeforeFormingIsAFailedMember(t *testing.T) {
	c := newCluster(t)
	first := c.join(0, 3)
	c.join(1, 3).freeze()
	eventually(t, "rank 1 is convicted", func() bool { return len(c.keys("/verdicts/1")) == 1 })
	for _, m := range []*member{c.join(2, 3), first} {
		_, err := m.form(t.Context())
		must(t, err)
		if verdicts, _ := m.heard(); len(verdicts) != 1 || verdicts[0] != expired(1) {
			t.Fatalf("Observe replayed %v to member %d", verdicts, m.self)
		}
	}
}

func TestLaunchersRun(t *testing.T) {
	c := newCluster(t)
	run, err := roster.Draft(t.Context(), c.admin, "a/job", roster.Record{Size: 2, Owned: true})
	must(t, err)
	must(t, run.Publish(t.Context(), nil, nil))
	survivor := c.join(0, 2)
	must(t, run.Vacate(t.Context(), 1))

	cards, err := survivor.form(t.Context())
	must(t, err)
	if cards[0] == nil || cards[1] != nil {
		t.Fatalf("got cards %v, want one for rank 0 only", cards)
	}
	survivor.wantVerdicts(t, exited(1))
	_, err = c.tryJoin(1, 2)
	wantError(t, err, fault.Fenced{Cause: fault.Exited}, "")

	must(t, survivor.Finish(t.Context()))
	_, err = c.tryJoin(0, 2)
	wantError(t, err, nil, "already finished")
	if len(c.keys("/events/end")) != 1 {
		t.Fatal("a rank removed the launcher's run")
	}
	must(t, run.Remove(t.Context()))
	c.wantEmpty()
}
