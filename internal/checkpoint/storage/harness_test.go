package storage_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/memstore"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks an error's kind, unless that is nil, and its words.
func wantError(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Fatalf("got %v, want %v with %q", err, kind, words)
	}
}

func seeded(t *testing.T) *rand.Rand {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

func version(generation, epoch, sequence int) storage.ID {
	return storage.ID{Generation: generation, Epoch: epoch, Sequence: sequence}
}

// noise differs for every key, and is the same in every release.
func noise(key string, size int) []byte {
	var seed [32]byte
	copy(seed[:], key)
	b := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(b)
	return b
}

func flat(name string, start, size int) layout.Chunk {
	return layout.Chunk{Name: name, Type: "u8", Element: 1, Box: layout.Box{Start: []int{start}, Size: []int{size}}}
}

func dataOf(id storage.ID, layer, rank, size int) []byte {
	return noise(fmt.Sprint(id, layer, rank), size)
}

func openDirectory(t testing.TB, path string) *storage.Store {
	t.Helper()
	s, err := storage.Open(path)
	must(t, err)
	return s
}

// A job does what package resilient does, for two ranks.
type job struct {
	store    *storage.Store
	next     storage.ID
	size     int
	constant []storage.Part
	// saved is the last version whose Commit succeeded.
	saved storage.ID
}

// begin claims the place, and takes over the constant part of its newest version.
func begin(ctx context.Context, s *storage.Store, token string) (*job, error) {
	generation, err := s.Claim(ctx, token, nil)
	if err != nil {
		return nil, err
	}
	j := &job{store: s, next: version(generation, 0, 0), size: 24}
	versions, err := s.Versions(ctx)
	for _, id := range versions {
		if m, err := s.Manifest(ctx, id); err == nil && m.Parts != nil {
			j.constant, j.saved = m.Parts[:1], id
			break
		}
	}
	return j, err
}

// running returns a job that has saved some versions.
func running(t testing.TB, s *storage.Store, saves int) *job {
	t.Helper()
	j, err := begin(t.Context(), s, fmt.Sprint("job ", rand.Uint64()))
	must(t, err)
	for range saves {
		must(t, j.save(t.Context()))
	}
	return j
}

func (j *job) write(ctx context.Context, id storage.ID, layer, rank int) (storage.Part, error) {
	chunks := []layout.Chunk{flat(fmt.Sprint("layer ", layer), rank*j.size, j.size)}
	return j.store.WritePart(ctx, id, layer, rank, chunks, [][]byte{dataOf(id, layer, rank, j.size)})
}

func (j *job) prepare(ctx context.Context) (*storage.Manifest, error) {
	m := &storage.Manifest{ID: j.next, Step: j.next.Sequence, Ranks: 2, Parts: slices.Clone(j.constant)}
	j.next.Sequence++
	for _, at := range [][2]int{{1, 0}, {0, 0}, {0, 1}}[len(j.constant):] {
		p, err := j.write(ctx, m.ID, at[0], at[1])
		if err != nil {
			return m, err
		}
		m.Parts = append(m.Parts, p)
	}
	return m, nil
}

func (j *job) save(ctx context.Context) error {
	m, err := j.prepare(ctx)
	if err == nil {
		err = j.store.Commit(ctx, m)
	}
	if err != nil {
		return errors.Join(err, j.store.Discard(ctx, m.ID))
	}
	j.constant, j.saved = m.Parts[:1], m.ID
	return j.store.Prune(ctx, m.ID, nil)
}

// load fails the test if a version gives wrong data.
func load(t testing.TB, s *storage.Store, id storage.ID) error {
	t.Helper()
	m, err := s.Manifest(t.Context(), id)
	if err != nil {
		return err
	}
	if len(m.Parts) != 3 || m.Step != id.Sequence {
		t.Fatalf("version %v has the manifest %+v", id, m)
	}
	for i := range m.Parts {
		p := &m.Parts[i]
		got := make([]byte, p.Bytes())
		if err := s.ReadPart(t.Context(), p, 0, got); err != nil {
			return err
		}
		if !bytes.Equal(got, dataOf(p.ID, p.Layer, p.Rank, len(got))) {
			t.Fatalf("%s gives wrong data", p.Name())
		}
	}
	return nil
}

// wantWhole loads every version. There are at least two, and the newest is no older than saved.
func wantWhole(t testing.TB, s *storage.Store, saved storage.ID, when string) {
	t.Helper()
	versions, err := s.Versions(t.Context())
	if must(t, err); len(versions) < 2 || versions[0].Compare(saved) < 0 {
		t.Fatalf("%s: the versions are %v, and %v was saved", when, versions, saved)
	}
	for _, id := range versions {
		if err := load(t, s, id); err != nil {
			t.Fatalf("%s: %v", when, err)
		}
	}
}

// wantTidy checks that only a job's claim and its last two versions are left.
func wantTidy(t testing.TB, names []string, j *job, when string) {
	t.Helper()
	want := []string{fmt.Sprintf("muster-%d.claim", j.saved.Generation), fmt.Sprintf("muster-%v.committed", j.saved), j.constant[0].Name()}
	for _, id := range []storage.ID{j.saved, version(j.saved.Generation, j.saved.Epoch, j.saved.Sequence-1)} {
		want = append(want, fmt.Sprintf("muster-%v.manifest", id), fmt.Sprintf("muster-%v-0-0.part", id), fmt.Sprintf("muster-%v-0-1.part", id))
	}
	if slices.Sort(want); !slices.Equal(names, want) {
		t.Fatalf("%s: the files are %q, want %q", when, names, want)
	}
}

func wantVersions(t testing.TB, s *storage.Store, want ...storage.ID) {
	t.Helper()
	if got, err := s.Versions(t.Context()); err != nil || !slices.Equal(got, want) {
		t.Fatalf("the versions are %v, want %v: %v", got, want, err)
	}
}

// through returns the job with a hook on its files.
func (j job) through(files *memstore.Backend, hook memstore.Hook) *job {
	j.store = files.With(hook).Store()
	return &j
}
