package catalog

import (
	"context"
	"errors"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/memstore"
)

// saver returns a function that commits and prunes the next version.
func saver(t *testing.T, s *storage.Store) func() {
	id := storage.ID{Generation: 1}
	chunks := []layout.Chunk{{Name: "a", Type: "u8", Element: 1, Box: layout.Box{Start: []int{0}, Size: []int{1}}}}
	return func() {
		id.Sequence++
		p, err := s.WritePart(t.Context(), id, 0, 0, chunks, [][]byte{{1}})
		err = errors.Join(err, s.Commit(t.Context(), &storage.Manifest{ID: id, Parts: []storage.Part{p}}), s.Prune(t.Context(), id, nil))
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAJobThatPrunesAtAnyStepRaisesNoAlarm(t *testing.T) {
	for saves := 1; saves <= 2; saves++ {
		for step, calls := 0, 1; step < calls; step++ {
			files := memstore.New()
			save := saver(t, files.Store())
			save()
			save()
			calls = 0
			places, err := Verify(t.Context(), files.With(func(context.Context, memstore.Op) error {
				if calls++; calls == step+1 {
					for range saves {
						save()
					}
				}
				return nil
			}).Store())
			if err = errors.Join(err, Verdict(places)); err != nil || len(places) != 1 || !places[0].Versions[0].Verified {
				t.Fatalf("with %d saves at step %d, got %+v and %v", saves, step, places, err)
			}
		}
	}
}

func TestALostManifestIsAFault(t *testing.T) {
	files := memstore.New()
	saver(t, files.Store())()
	files.Remove("muster-1.0.1.manifest")
	places, err := Verify(t.Context(), files.Store())
	if err != nil || Verdict(places) == nil {
		t.Errorf("got %+v and %v", places, err)
	}
}

func TestAFailingStoreIsNoVersionsFault(t *testing.T) {
	files := memstore.New()
	saver(t, files.Store())()
	for _, name := range files.Names() {
		if content, _ := files.Read(name); len(content) == 0 {
			continue // there is nothing to read
		}
		places, err := Verify(t.Context(), files.With(func(_ context.Context, op memstore.Op) error {
			if op.Name == name {
				return syscall.EACCES
			}
			return nil
		}).Store())
		if !errors.Is(err, syscall.EACCES) {
			t.Errorf("without %s, got %+v and %v", name, places, err)
		}
	}
}
