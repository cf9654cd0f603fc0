//go:build slow

package detector

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

func TestSlowLargeJobLosesNobodyWithEveryLease(t *testing.T) {
	f := newTestFleet(t, largeSize, 8)
	ranks := f.launchRanks((*ship).form)
	for _, lease := range f.keys("/leases/") {
		must(t, etcdclient.Revoke(t.Context(), f.admin, lease))
	}
	eventually(t, "all have new leases", func() bool { return len(f.keys("/restorations/")) == largeSize })
	f.sink(ranks[0])
	f.awaitVerdicts(ranks[1:], 1)
	ranks[1].update(func() {
		if far := ranks[1].rules.RestoredAt(largeSize / 2); far != 0 {
			t.Errorf("rank 1 has heard of a distant lease, at revision %d", far)
		}
	})
}

// Those of the first release keep no tally, and pack no table.
func TestSlowLargeJobDoesNotFormWithAnotherWireVersion(t *testing.T) {
	f := newTestFleet(t, largeSize, 8)
	run, err := roster.Draft(t.Context(), f.admin, "fleet", roster.Record{Size: largeSize, Owned: true})
	must(t, err)
	must(t, run.Publish(t.Context(), nil, nil))
	f.adjust = func(cfg *Config) { cfg.Probe = func(context.Context, roster.Target) error { return nil } }
	s, err := f.launch(largeSize - 1)
	must(t, err)
	for key := range f.keys("/slots/") {
		for rank := range largeSize - 1 {
			_, err := f.admin.Put(t.Context(), key[:len(key)-2]+strconv.Itoa(rank), `{"card":"AA==","host":"vintage"}`)
			must(t, err)
		}
	}
	// With a deadline, the second sets only how often it counts.
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must(t, s.awaitRanks(ctx, time.Second))
	wantError(t, s.form(), fault.ErrInvalid, "rank 0 on vintage has wire version 1")
}

func TestSlowCrashedLargeRunIsReplaced(t *testing.T) {
	f := newTestFleet(t, largeSize, 8)
	old := f.launchRanks((*ship).form)
	f.sink(old...)
	f.adjust = func(cfg *Config) {
		cfg.Probe = func(ctx context.Context, target roster.Target) error {
			if target.Run.ID == old[0].Run().ID {
				return errors.New("connection refused")
			}
			return f.probe(ctx, target)
		}
	}
	f.ships.Clear()
	errs := make([]error, largeSize)
	var fresh sync.WaitGroup
	for rank := range errs {
		fresh.Go(func() {
			s, err := f.launch(rank)
			if errs[rank] = err; err == nil && s.Run().ID == old[0].Run().ID {
				t.Errorf("rank %d has joined the old run", rank)
			} else if err == nil {
				errs[rank] = s.form()
			}
		})
	}
	fresh.Wait()
	must(t, errors.Join(errs...))
}
