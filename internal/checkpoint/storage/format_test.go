package storage_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/memstore"
)

// format1 holds what the first release of the format wrote. Its files never change.
const format1 = "testdata/format1"

func box(start, size []int) layout.Box { return layout.Box{Start: start, Size: size} }

// format1Parts are those of its version 2.1.300. Each holds the noise of its file's name.
var format1Parts = []struct {
	name   string
	chunks []layout.Chunk
}{
	{"muster-2.0.0-1-0.part", []layout.Chunk{{Name: "mesh", Type: "{0:i32,8:[3]f64;32}", Element: 32, Box: box([]int{1 << 40}, []int{2})}}},
	{"muster-2.1.300-0-0.part", []layout.Chunk{
		{Name: "grid", Type: "f64", Element: 8, Shape: []int{4, 50, 100}, Box: box([]int{2, 0, 10}, []int{2, 50, 90})},
		{Name: "\x00\xff/../\n", Type: "u8", Element: 1, Box: box([]int{7}, []int{0})},
		{Name: "", Type: layout.List, Element: 24, Shape: []int{2}, Box: box([]int{1}, []int{1}), Items: 3},
	}},
	{"muster-2.1.300-0-1.part", nil},
}

func TestFormat1IsStillRead(t *testing.T) {
	ctx, path := t.Context(), t.TempDir()
	must(t, os.CopyFS(path, os.DirFS(format1)))
	s := openDirectory(t, path)
	wantVersions(t, s, version(2, 1, 300), version(2, 0, 0))
	m, err := s.Manifest(ctx, version(2, 1, 300))
	must(t, err)
	if m.Step != -7 || m.Ranks != 2 || !m.Time.Equal(time.Unix(1700000000, 123)) || len(m.Parts) != len(format1Parts) {
		t.Fatalf("the manifest is %+v", m)
	}
	for i, want := range format1Parts {
		p := &m.Parts[i]
		got := make([]byte, layout.SizeOf(want.chunks))
		must(t, errors.Join(s.ReadPart(ctx, p, 0, got), s.VerifyPart(ctx, p)))
		if p.Name() != want.name || !reflect.DeepEqual(p.Chunks, want.chunks) || !bytes.Equal(got, noise(want.name, len(got))) {
			t.Errorf("part %d is %+v, or its data is wrong", i, p)
		}
	}
	must(t, s.Check(ctx, 2, "the second job"))
	if generation, err := s.Claim(ctx, "a later job", nil); generation != 3 {
		t.Errorf("a later job has generation %d: %v", generation, err)
	}
}

// Readers in other languages depend on the bytes.
func TestFormat1IsStillWritten(t *testing.T) {
	files := memstore.New()
	m := &storage.Manifest{ID: version(2, 1, 300), Step: -7, Ranks: 2, Time: time.Unix(1700000000, 123)}
	for _, part := range format1Parts {
		var id storage.ID
		var layer, rank int
		_, err := fmt.Sscanf(part.name, "muster-%d.%d.%d-%d-%d.part", &id.Generation, &id.Epoch, &id.Sequence, &layer, &rank)
		must(t, err)
		var data [][]byte
		rest := noise(part.name, layout.SizeOf(part.chunks))
		for _, c := range part.chunks {
			data, rest = append(data, rest[:c.Bytes()]), rest[c.Bytes():]
		}
		p, err := files.Store().WritePart(t.Context(), id, layer, rank, part.chunks, data)
		must(t, err)
		m.Parts = append(m.Parts, p)
	}
	must(t, files.Store().Commit(t.Context(), m))
	for _, name := range files.Names() {
		got, _ := files.Read(name)
		if want, err := os.ReadFile(filepath.Join(format1, name)); !bytes.Equal(got, want) {
			t.Errorf("%s has changed: %v", name, err)
		}
	}
}

func TestManifestsAndPartsSurviveEncoding(t *testing.T) {
	chunk := flat("a", 0, 3)
	chunk.GoType = "uint8"
	p, err := memstore.New().Store().WritePart(t.Context(), version(1, 2, 3), 4, 5, []layout.Chunk{chunk}, [][]byte{{1, 2, 3}})
	must(t, err)
	for _, m := range []*storage.Manifest{
		{ID: version(1, 0, 0), Step: math.MinInt},
		{ID: version(1, 2, 3), Step: math.MaxInt, Ranks: 6, Time: time.Unix(-5, 0).UTC(), Parts: []storage.Part{p, p}},
	} {
		if got, err := storage.DecodeManifest(m.Encode()); !reflect.DeepEqual(got, m) {
			t.Errorf("got %+v, want %+v: %v", got, m, err)
		}
		if got, err := storage.DecodeParts(storage.EncodeParts(m.Parts)); err != nil || !reflect.DeepEqual(got, m.Parts) {
			t.Errorf("got %+v, want %+v: %v", got, m.Parts, err)
		}
	}
}

func TestAManifestsWordForASizeAllocatesLittle(t *testing.T) {
	files := memstore.New()
	p := writeCut(t, files.Store(), noise("data", 10))
	p.Chunks = []layout.Chunk{flat("a", 0, 1<<50)}
	parts, err := storage.DecodeParts(storage.EncodeParts([]storage.Part{*p}))
	must(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	wantError(t, files.Store().ReadPart(t.Context(), &parts[0], 0, make([]byte, 1)), storage.ErrDamaged, "14 bytes")
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
	p.Chunks = []layout.Chunk{flat("a", 0, 1<<62)}
	_, err = storage.DecodeParts(storage.EncodeParts([]storage.Part{*p, *p}))
	wantError(t, err, storage.ErrDamaged, "too large")
}

func TestALargeManifestIsReadBack(t *testing.T) {
	s := memstore.New().Store()
	p := writeCut(t, s, noise("data", 10), make([]int, 5000)...)
	must(t, s.Commit(t.Context(), &storage.Manifest{ID: p.ID, Parts: []storage.Part{*p}}))
	if m, err := s.Manifest(t.Context(), p.ID); err != nil || !reflect.DeepEqual(&m.Parts[0], p) {
		t.Errorf("the part has changed: %v", err)
	}
}

// FuzzStoredFile replaces one file of a place. With checksummed, a record gets right checksums, so that its fields are reached.
func FuzzStoredFile(f *testing.F) {
	entries, err := os.ReadDir(format1)
	must(f, err)
	base := memstore.New()
	for i, entry := range entries {
		content, err := os.ReadFile(filepath.Join(format1, entry.Name()))
		must(f, err)
		base.Write(entry.Name(), content)
		f.Add(uint8(i), content[:min(len(content), 1000)], true)
	}
	base.Remove("muster-2.released") // so that the heartbeat is read
	f.Fuzz(func(t *testing.T, which uint8, content []byte, checksummed bool) {
		name, files := entries[int(which)%len(entries)].Name(), base.Snapshot()
		if end := len(content) - 4; checksummed && end >= 16 && filepath.Ext(name) != ".part" {
			content = withFormat(slices.Clone(content), 1)
			binary.LittleEndian.PutUint32(content[end:], checksum(content[16:end]))
		}
		files.Write(name, content)
		if parts, err := storage.DecodeParts(content); err == nil {
			if again, err := storage.DecodeParts(storage.EncodeParts(parts)); !reflect.DeepEqual(again, parts) {
				t.Errorf("%+v comes back as %+v: %v", parts, again, err)
			}
		}
		synctest.Test(t, func(t *testing.T) { useAll(t, files.Store()) })
	})
}

// useAll allows only the errors that a file's content may cause, and no wrong data.
func useAll(t *testing.T, s *storage.Store) {
	ctx := t.Context()
	allowed := func(err error) bool {
		t.Helper()
		if err != nil && !errors.Is(err, storage.ErrDamaged) && !errors.Is(err, storage.ErrLaterFormat) && !errors.Is(err, storage.ErrSuperseded) {
			t.Fatal(err)
		}
		return err == nil
	}
	versions, err := s.Versions(ctx)
	must(t, err)
	for _, id := range versions {
		m, err := s.Manifest(ctx, id)
		if !allowed(err) {
			continue
		}
		for i := range m.Parts {
			p := &m.Parts[i]
			for _, c := range p.Chunks {
				must(t, c.Check())
			}
			got := make([]byte, min(p.Bytes(), 100))
			if allowed(s.ReadPart(ctx, p, 0, got)) && !bytes.Equal(got, noise(p.Name(), len(got))) {
				t.Errorf("%s gives wrong data", p.Name())
			}
			allowed(s.VerifyPart(ctx, p))
		}
		allowed(s.Prune(ctx, id, nil))
	}
	_, err = s.Claim(ctx, "a later job", nil)
	allowed(err)
}
