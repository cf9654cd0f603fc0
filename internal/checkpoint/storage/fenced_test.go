package storage_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/memstore"
)

// stepwise makes work advance one operation at each call of step, which reports false once it has ended.
func stepwise(work func(memstore.Hook)) (step func() bool) {
	next, _ := iter.Pull(func(yield func(struct{}) bool) {
		work(func(_ context.Context, op memstore.Op) error {
			if op.Phase == memstore.Before || op.Kind == memstore.Put && op.Phase == memstore.During {
				yield(struct{}{})
			}
			return nil
		})
	})
	return func() bool {
		_, more := next()
		return more
	}
}

func advance(step func() bool, steps int) (more bool) {
	for range steps {
		if !step() {
			return false
		}
	}
	return true
}

const toTheEnd = 1 << 30

// A race has a fenced rank 0, which commits, prunes and discards a version, and its successor, which saves twice.
type race struct {
	files        *memstore.Backend
	fenced, live func() bool
	successor    *job
}

func newRace(t *testing.T, base *memstore.Backend, old *job, m *storage.Manifest, newJob bool) *race {
	ctx, r := t.Context(), &race{files: base.Snapshot()}
	r.fenced = stepwise(func(hook memstore.Hook) {
		s := r.files.With(hook).Store()
		err := s.Commit(ctx, m)
		if err == nil {
			must(t, s.Prune(ctx, m.ID, nil))
		} else if !errors.Is(err, storage.ErrSuperseded) && !errors.Is(err, storage.ErrDamaged) {
			t.Fatal(err)
		}
		must(t, s.Discard(ctx, m.ID))
	})
	r.live = stepwise(func(hook memstore.Hook) {
		if r.successor = old.through(r.files, hook); newJob {
			r.successor = running(t, r.successor.store, 0)
		} else {
			r.successor.next = version(1, 1, 0)
		}
		must(t, r.successor.save(ctx))
		must(t, r.successor.save(ctx))
	})
	return r
}

func (r *race) finish(t *testing.T, when string) {
	advance(r.live, toTheEnd)
	advance(r.fenced, toTheEnd)
	wantWhole(t, r.files.Store(), r.successor.saved, when)
	must(t, load(t, r.files.Store(), version(r.successor.saved.Generation, r.successor.saved.Epoch, 0)))
}

func TestAFencedRankWakesAtEveryStep(t *testing.T) {
	for name, newJob := range map[string]bool{"in the next epoch": false, "in the next job": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			base := memstore.New()
			old := running(t, base.Store(), 2)
			must(t, old.store.Release(t.Context(), 1))
			// The next job may take over this version's constant part, and outlive its manifest.
			fenced := *old
			fenced.constant = nil
			m, err := fenced.prepare(t.Context())
			must(t, err)
			for frozen, early := 0, true; early; frozen++ {
				for woken, late := 0, true; late; woken++ {
					r := newRace(t, base, old, m, newJob)
					early, late = advance(r.fenced, frozen), advance(r.live, woken)
					advance(r.fenced, toTheEnd)
					r.finish(t, fmt.Sprintf("frozen at its step %d, and woken at its successor's step %d", frozen, woken))
				}
			}
			random := seeded(t)
			for run := range 300 {
				r := newRace(t, base, old, m, newJob)
				for advance(r.fenced, random.IntN(5)) {
					advance(r.live, random.IntN(12))
				}
				r.finish(t, fmt.Sprint("run ", run))
			}
		})
	}
}

func TestAFencedRanksLatePartsArePruned(t *testing.T) {
	files := memstore.New()
	fenced := running(t, files.Store(), 2)
	j := fenced.through(files, nil)
	j.next = version(1, 1, 0)
	must(t, j.save(t.Context()))
	_, err := fenced.prepare(t.Context())
	must(t, err)
	must(t, j.save(t.Context()))
	wantTidy(t, files.Names(), j, "at the end")
}

func TestAVersionCommittedUnderAPruneGoesWithItsParts(t *testing.T) {
	files := memstore.New()
	fenced := running(t, files.Store(), 2)
	late, err := fenced.prepare(t.Context())
	must(t, err)
	var commit sync.Once
	j := fenced.through(files, func(_ context.Context, op memstore.Op) error {
		if op.Kind == memstore.Delete {
			commit.Do(func() { must(t, fenced.store.Commit(t.Context(), late)) })
		}
		return nil
	})
	j.next = version(1, 1, 0)
	must(t, j.save(t.Context()))
	wantVersions(t, j.store, j.saved, fenced.saved)
}

// A slowLister misses the manifests in one listing, as one does that is frozen while they are replaced.
type slowLister struct {
	storage.Backend
	before int
}

func (b *slowLister) List(ctx context.Context, folder string) ([]storage.Entry, error) {
	entries, err := b.Backend.List(ctx, folder)
	if b.before--; b.before == -1 {
		entries = slices.DeleteFunc(entries, func(e storage.Entry) bool { return strings.HasSuffix(e.Name, ".manifest") })
	}
	return entries, err
}

func TestAListingThatMissesTheVersionsRemovesNothing(t *testing.T) {
	files := memstore.New()
	j := running(t, files.Store(), 4)
	for before := range 2 {
		must(t, storage.New(&slowLister{files, before}, "slow").Discard(t.Context(), j.constant[0].ID))
		must(t, storage.New(&slowLister{files, before}, "slow").Prune(t.Context(), j.saved, nil))
		wantTidy(t, files.Names(), j, fmt.Sprint("after listing ", before))
	}
}
