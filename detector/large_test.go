package detector

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/job/directory"
)

// largeSize is just enough for a run to be large.
const largeSize = 66

func TestALargeJobFormsWithoutItsPackerAndItsFirstHosts(t *testing.T) {
	f := newTestFleet(t, largeSize, 4)
	ranks := f.launchRanks(nil)
	// The dead go round the end of the ring, and are more than any member watches at first.
	survivors := ranks[10 : largeSize-10]
	f.sink(slices.Concat(ranks[:10], ranks[largeSize-10:])...)
	f.form(survivors)
	survivors[30].wantCards(ranks)
	f.awaitVerdicts(survivors, 20)
}

func TestAMemberWithoutPeersReadsTheTableFromEtcd(t *testing.T) {
	f := newTestFleet(t, largeSize, 1)
	f.ttl, f.padding = time.Minute, 2000 // for several pages
	ranks := f.launchRanks(nil)
	f.form(ranks[:1])
	ranks[50].Detector.exchange = nil
	cards, err := ranks[50].Form(t.Context())
	must(t, err)
	if !slices.EqualFunc(cards, ranks, func(card []byte, s *ship) bool { return string(card) == string(s.card) }) {
		t.Error("the cards are not the ranks'")
	}
}

func TestAMemberOfALargeJobCatchesUpWithoutTheSlots(t *testing.T) {
	f := newTestFleet(t, largeSize, 8)
	f.ttl = time.Minute
	ranks := f.launchRanks((*ship).form)
	f.sink(ranks[0])
	for _, s := range ranks {
		s.meter.bytes.Store(0)
	}
	f.server.stop()
	f.server.start()
	<-f.server.Server.ReadyNotify()
	ranks[5].Report(exited(0), true)
	f.awaitVerdicts(ranks[1:], 1)
	// Even the names of the slots and leases would be more.
	few := func(s *ship) bool { return s.meter.bytes.Load() < 2*70*largeSize }
	if !slices.ContainsFunc(ranks[1:], few) {
		t.Errorf("catching up took %d bytes", ranks[1].meter.bytes.Load())
	}
}

func TestALargeJobNamesTheRanksThatNeverJoin(t *testing.T) {
	f := newTestFleet(t, 1000, 8)
	s, err := f.launch(3)
	must(t, err)
	wantError(t, s.awaitRanks(t.Context(), 100*time.Millisecond), context.DeadlineExceeded, "ranks 0-2,4-999 of 1000 never joined")
}

// frozenPeers take a request for the table, and never answer.
type frozenPeers struct {
	directory.Peers
	asked func()
}

func (p frozenPeers) DialForTable(ctx context.Context, _ int, _ []byte, _ func(context.Context) error) (net.Conn, error) {
	p.asked()
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAVerdictEndsTheWaitForAPeersTable(t *testing.T) {
	members := newCluster(t).form(3)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := members[2].askPeer(ctx, frozenPeers{asked: func() { members[0].Report(exited(1), true) }}, 1)
	if err == nil || ctx.Err() != nil {
		t.Errorf("asking a frozen peer gave %v, with the context's error %v", err, ctx.Err())
	}
}

func TestRanksListenForOtherHostsBeforeTheyHaveTheTable(t *testing.T) {
	for name, perHost := range map[string]int{"one host": largeSize, "two hosts": largeSize - 1} {
		t.Run(name, func(t *testing.T) {
			f := newTestFleet(t, largeSize, perHost)
			f.ttl = time.Minute
			var hailed atomic.Bool
			f.adjust = func(cfg *Config) {
				if cfg.Rank == largeSize-1 {
					cfg.Hailed = func() { hailed.Store(true) }
				}
			}
			ranks := f.launchRanks(nil)
			f.form(ranks[:1])
			f.await(ranks[largeSize-1:], "knows of the table", func(s *ship) bool { return isClosed(s.packed) })
			if want := perHost < largeSize; hailed.Load() != want {
				t.Errorf("hailed is %v", !want)
			}
		})
	}
}
