package storage_test

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/memstore"
)

// unpruned has the versions 1.0.0 to 1.0.4.
func unpruned(t *testing.T) (*memstore.Backend, *job) {
	files := memstore.New()
	j := running(t, files.Store(), 1)
	for range 4 {
		m, err := j.prepare(t.Context())
		must(t, err)
		must(t, j.store.Commit(t.Context(), m))
	}
	return files, j
}

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// withFormat changes a record's format, and gives its header the right checksum.
func withFormat(record []byte, format uint32) []byte {
	binary.LittleEndian.PutUint32(record[8:], format)
	binary.LittleEndian.PutUint32(record[12:], checksum(record[:12]))
	return record
}

func TestPruneKeepsTheLastGoodVersionBefore(t *testing.T) {
	for name, spoil := range map[string]func(*memstore.Backend) []storage.ID{
		"known":    func(*memstore.Backend) []storage.ID { return []storage.ID{version(1, 0, 2)} },
		"manifest": func(files *memstore.Backend) []storage.ID { files.Write("muster-1.0.2.manifest", nil); return nil },
		"part":     func(files *memstore.Backend) []storage.ID { files.Remove("muster-1.0.2-0-1.part"); return nil },
	} {
		files, j := unpruned(t)
		must(t, j.store.Prune(t.Context(), version(1, 0, 3), spoil(files)))
		wantVersions(t, j.store, version(1, 0, 4), version(1, 0, 3), version(1, 0, 1))
		wantWhole(t, j.store, j.saved, name)
		if names := files.Names(); len(names) != 13 {
			t.Errorf("%s: the files are %q", name, names)
		}
	}
}

func TestPruneRemovesNothingWhenInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*memstore.Backend)
		want   error
	}{
		"superseded":     {func(files *memstore.Backend) { files.Write("muster-2.claim", nil) }, nil},
		"no newest":      {func(files *memstore.Backend) { files.Remove("muster-1.0.4.manifest") }, nil},
		"damaged newest": {func(files *memstore.Backend) { files.Write("muster-1.0.4.manifest", nil) }, storage.ErrDamaged},
		"short newest":   {func(files *memstore.Backend) { files.Write("muster-1.0.4-0-0.part", nil) }, storage.ErrDamaged},
		"later format": {func(files *memstore.Backend) {
			record, _ := files.Read("muster-1.0.0.manifest")
			files.Write("muster-1.0.0.manifest", withFormat(record, 2))
		}, storage.ErrLaterFormat},
	} {
		files, j := unpruned(t)
		c.change(files)
		before := files.Names()
		if err := j.store.Prune(t.Context(), version(1, 0, 4), nil); c.want != nil {
			wantError(t, err, c.want)
		} else {
			must(t, err)
		}
		if got := files.Names(); !slices.Equal(got, before) {
			t.Errorf("%s: only %q are left", name, got)
		}
	}
}

func TestPruneRemovesOldHeartbeatsAndNoStrangersFile(t *testing.T) {
	files := memstore.New()
	j := running(t, files.Store(), 2)
	kept := []string{
		".DS_Store", "muster-1.0.0.manifest~", "muster-1.0.0.manifest.bak", "._muster-1.0.0.manifest", "muster-01.0.0.manifest",
		"muster-1.0.0.part", "muster-0.claim", "muster-1.0.0-0-0.part.tmp", "muster-9.notes", "muster-1.0.0.manifest\n",
		"muster-99999999999999999999.claim", "sub/muster-1.0.0.manifest", "muster-9.claim/file", "muster-1.1-0.heartbeat",
	}
	for _, name := range append(kept, "muster-1.0-1.heartbeat") {
		files.Write(name, []byte("text"))
	}
	j.next = version(1, 1, 0)
	must(t, j.save(t.Context()))
	must(t, j.save(t.Context()))
	for _, name := range kept {
		if _, there := files.Read(name); !there {
			t.Errorf("%q has gone", name)
		}
		files.Remove(name)
	}
	wantTidy(t, files.Names(), j, "at the end")
}

func TestDiscardSparesWhatAVersionNeeds(t *testing.T) {
	files := memstore.New()
	j := running(t, files.Store(), 4)
	m, err := j.prepare(t.Context())
	must(t, err)
	for _, id := range []storage.ID{m.ID, j.saved, j.constant[0].ID} {
		must(t, j.store.Discard(t.Context(), id))
	}
	wantTidy(t, files.Names(), j, "at the end")
}

func TestCommit(t *testing.T) {
	ctx, files := t.Context(), memstore.New()
	j := running(t, files.Store(), 0)
	m, err := j.prepare(ctx)
	must(t, err)
	name := m.Parts[2].Name()
	content, _ := files.Read(name)
	files.Remove(name)
	wantError(t, j.store.Commit(ctx, m), storage.ErrDamaged, name, "version 1.0.0")
	files.Write(name, content[1:])
	wantError(t, j.store.Commit(ctx, m), storage.ErrDamaged, name, "27 bytes")
	wantVersions(t, j.store)

	files.Write(name, content)
	must(t, j.store.Commit(ctx, m))
	must(t, j.store.Commit(ctx, m))
	m.Step++
	wantError(t, j.store.Commit(ctx, m), nil, "other contents")
	wantError(t, j.store.Commit(ctx, &storage.Manifest{ID: version(1, -1, 0)}), nil, "make no sense")
	must(t, j.store.Commit(ctx, &storage.Manifest{ID: version(1, 0, 10)}))
	must(t, j.store.Commit(ctx, &storage.Manifest{ID: version(1, 0, 9)}))
	wantVersions(t, j.store, version(1, 0, 10), version(1, 0, 9), m.ID)

	must(t, j.store.Release(ctx, 1))
	running(t, files.Store(), 0)
	wantError(t, j.store.Commit(ctx, &storage.Manifest{ID: version(1, 0, 11)}), storage.ErrSuperseded, "generation 2")
	wantVersions(t, j.store, version(1, 0, 10), version(1, 0, 9), m.ID)
}
