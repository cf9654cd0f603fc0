package storage_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/memstore"
)

func TestAKillAtEveryStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := memstore.New()
		first := running(t, files.Store(), 2)
		must(t, first.store.Release(t.Context(), 1))
		type remains struct {
			files *memstore.Backend
			saved storage.ID
			op    memstore.Op
		}
		var kills []remains
		j := first
		watched := files.With(func(_ context.Context, op memstore.Op) error {
			kills = append(kills, remains{files.Snapshot(), j.saved, op})
			return nil
		})
		j = running(t, watched.Store(), 0)
		j.constant = nil // so that a constant part is written, and another pruned
		for range 3 {
			must(t, j.save(t.Context()))
		}
		for _, kill := range kills {
			when := fmt.Sprint("after a kill at ", kill.op)
			wantWhole(t, kill.files.Store(), kill.saved, when)
			next := running(t, kill.files.Store(), 2)
			wantWhole(t, next.store, next.saved, when)
			// The temporary file of a claim that was never made is as new as the next job.
			names := slices.DeleteFunc(kill.files.Names(), func(name string) bool {
				return strings.HasPrefix(name, "muster-2.claim.") && next.saved.Generation == 2
			})
			wantTidy(t, names, next, when)
		}
		if len(kills) < 100 {
			t.Errorf("there were only %d steps", len(kills))
		}
	})
}

// failAt fails so many calls, from the one with this number on. It reports whether it was reached.
func failAt(step, times int, cause error) (hook memstore.Hook, reached func() bool) {
	calls := 0
	return func(context.Context, memstore.Op) error {
		if calls++; calls > step && calls <= step+times {
			return cause
		}
		return nil
	}, func() bool { return calls > step }
}

func TestAStoreThatFailsAtEveryStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := memstore.New()
		first := running(t, base.Store(), 2)
		must(t, first.store.Release(t.Context(), 1))
		for _, times := range []int{2, 4, 1000} {
			for step, more := 0, true; more; step++ {
				when, files := fmt.Sprintf("with %d failures from step %d on", times, step), base.Snapshot()
				hook, reached := failAt(step, times, syscall.EIO)
				j, err := begin(t.Context(), files.With(hook).Store(), "second")
				if err == nil {
					err = j.save(t.Context())
				} else {
					j = first
				}
				if err != nil && (times == 2 || !errors.Is(err, syscall.EIO) || errors.Is(err, storage.ErrDamaged)) {
					t.Fatalf("%s: %v", when, err)
				}
				if more = reached(); more && times == 1000 && err == nil {
					t.Fatalf("%s: no error", when)
				}
				wantWhole(t, files.Store(), j.saved, when)
			}
		}
	})
}

func TestAFullDiskIsFreed(t *testing.T) {
	files := memstore.New()
	used := func() (bytes int) {
		for _, name := range files.Names() {
			content, _ := files.Read(name)
			bytes += len(content)
		}
		return bytes
	}
	j := running(t, files.Store(), 2)
	before, base, room, refusals := files.Names(), used(), 0, 0
	j = j.through(files, func(_ context.Context, op memstore.Op) error {
		if op.Kind == memstore.Put && op.Phase == memstore.During && used()+op.Size/2 > base+room {
			refusals++
			return syscall.ENOSPC
		}
		return nil
	})
	// A rank of the epoch before died while it was saving.
	_, err := j.through(files, nil).prepare(t.Context())
	must(t, err)
	for j.next = version(1, 1, 0); j.saved.Epoch == 0; room += 10 {
		refusals = 0
		if err := j.save(t.Context()); err != nil {
			wantError(t, err, syscall.ENOSPC, "checkpoints in memory", "version 1.1.", "writing muster-1.1.")
			if got := files.Names(); !slices.Equal(got, before) || refusals != 1 {
				t.Fatalf("with room for %d bytes, %d writes were refused, and the files are %q", room, refusals, got)
			}
		}
		wantWhole(t, files.Store(), j.saved, fmt.Sprint("with room for ", room))
	}
}

func TestEveryFileTruncatedFlippedOrRemoved(t *testing.T) {
	base := memstore.New()
	running(t, base.Store(), 2)
	for _, name := range base.Names() {
		content, _ := base.Read(name)
		changes := [][]byte{nil, append(slices.Clone(content), 0)}
		for i := range content {
			changes = append(changes, content[:i])
			for bit := range 8 {
				flipped := slices.Clone(content)
				flipped[i] ^= 1 << bit
				changes = append(changes, flipped)
			}
		}
		for _, changed := range changes {
			files := base.Snapshot()
			if files.Write(name, changed); changed == nil {
				files.Remove(name)
			}
			for _, id := range []storage.ID{version(1, 0, 0), version(1, 0, 1)} {
				needed := len(content) > 0 && strings.HasPrefix(name, fmt.Sprint("muster-", id)) || name == "muster-1.0.0-1-0.part"
				if err := load(t, files.Store(), id); needed {
					wantError(t, err, storage.ErrDamaged, name, "checkpoints in memory")
				} else {
					must(t, err)
				}
			}
			must(t, files.Store().Release(t.Context(), 1))
			if generation, err := files.Store().Claim(t.Context(), "next", nil); generation != 2 {
				t.Fatalf("with %s as %x, the next job has generation %d: %v", name, changed, generation, err)
			}
		}
	}
}

func TestOnlyTheNewestVersionIsListedWithoutItsManifest(t *testing.T) {
	files, j := unpruned(t)
	for _, sequence := range []int{0, 2, 3, 4} {
		files.Remove(fmt.Sprintf("muster-1.0.%d.manifest", sequence))
	}
	wantVersions(t, j.store, version(1, 0, 4), version(1, 0, 1))
	wantError(t, load(t, j.store, version(1, 0, 4)), storage.ErrDamaged, "muster-1.0.4.manifest")
}

func TestASwappedFileIsDamaged(t *testing.T) {
	base := memstore.New()
	j := running(t, base.Store(), 2)
	_, err := j.store.Sub("other").WritePart(t.Context(), j.saved, 0, 0, j.constant[0].Chunks, [][]byte{noise("another job's", j.size)})
	must(t, err)
	for from, to := range map[string]string{
		"muster-1.0.1-0-1.part":       "muster-1.0.1-0-0.part",
		"muster-1.0.0-0-0.part":       "muster-1.0.1-0-0.part",
		"other/muster-1.0.1-0-0.part": "muster-1.0.1-0-0.part",
		"muster-1.0.0.manifest":       "muster-1.0.1.manifest",
	} {
		files := base.Snapshot()
		content, there := files.Read(from)
		if files.Write(to, content); !there {
			t.Fatalf("there is no %s", from)
		}
		wantError(t, load(t, files.Store(), j.saved), storage.ErrDamaged, to)
	}
}
