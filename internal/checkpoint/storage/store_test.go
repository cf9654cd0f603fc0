package storage_test

import (
	"bytes"
	"testing"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

func TestAVersionIsReadBack(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := storage.Open(t.TempDir() + "/new/place")
	must(err)
	generation, err := s.Claim(ctx, "job", nil)
	must(err)
	must(s.Check(ctx, generation, "job"))
	data := bytes.Repeat([]byte("0123456"), 50000)
	chunks := []layout.Chunk{{Name: "a", Type: "u8", Element: 1, Box: layout.Box{Start: []int{0}, Size: []int{len(data)}}}}
	for sequence := range 3 {
		id := storage.ID{Generation: generation, Sequence: sequence}
		p, err := s.WritePart(ctx, id, 0, 0, chunks, [][]byte{data})
		must(err)
		must(s.Commit(ctx, &storage.Manifest{ID: id, Step: -1, Ranks: 1, Parts: []storage.Part{p}}))
		must(s.Prune(ctx, id, nil))
	}
	versions, err := s.Versions(ctx)
	must(err)
	m, err := s.Manifest(ctx, versions[0])
	must(err)
	got := make([]byte, len(data)-5)
	must(s.ReadPart(ctx, &m.Parts[0], 5, got))
	if len(versions) != 2 || m.Step != -1 || !bytes.Equal(got, data[5:]) {
		t.Errorf("versions %v, step %d, or the data is wrong", versions, m.Step)
	}
}
