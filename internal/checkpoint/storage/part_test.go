package storage_test

import (
	"bytes"
	"context"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/memstore"
)

const block = 64 << 10

// writeCut stores data as chunks that end at cuts, and one more.
func writeCut(t testing.TB, s *storage.Store, data []byte, cuts ...int) *storage.Part {
	t.Helper()
	var chunks []layout.Chunk
	var pieces [][]byte
	start := 0
	for _, end := range append(cuts, len(data)) {
		chunks, pieces, start = append(chunks, flat("a", start, end-start)), append(pieces, data[start:end]), end
	}
	p, err := s.WritePart(t.Context(), version(1, 0, 0), 0, 0, chunks, pieces)
	must(t, err)
	return &p
}

func TestAnyRangeIsReadBack(t *testing.T) {
	random, s := seeded(t), openDirectory(t, t.TempDir())
	for _, size := range []int{0, 1, block - 1, block, block + 1, 3 * block, 9<<20 + 5} {
		point := func() int { // often on the edge of a block, or beside it
			return min(size, []int{random.IntN(size + 1), max(0, random.IntN(size/block+2)*block+random.IntN(3)-1)}[random.IntN(2)])
		}
		data := noise("data", size)
		p := writeCut(t, s, data, slices.Sorted(slices.Values([]int{0, point(), point(), point()}))...)
		must(t, s.VerifyPart(t.Context(), p))
		var readers sync.WaitGroup
		for range 3 {
			ranges := [][2]int{{0, size}}
			for range 15 {
				a, b := point(), point()
				ranges = append(ranges, [2]int{min(a, b), max(a, b)}, [2]int{a, min(size, a+100)})
			}
			readers.Go(func() {
				for _, r := range ranges {
					got := make([]byte, r[1]-r[0])
					if err := s.ReadPart(t.Context(), p, r[0], got); err != nil || !bytes.Equal(got, data[r[0]:r[1]]) {
						t.Errorf("the range %v of %d bytes is wrong: %v", r, size, err)
					}
				}
			})
		}
		readers.Wait()
		for _, offset := range []int{-1, size, math.MaxInt} {
			wantError(t, s.ReadPart(t.Context(), p, offset, make([]byte, 1)), nil, "bytes of data")
		}
	}
}

func TestManySmallRangesCostFewRequests(t *testing.T) {
	files, requests := memstore.New(), 0
	s := files.With(func(_ context.Context, op memstore.Op) error {
		if op.Kind == memstore.Get && op.Phase == memstore.Before {
			requests++
		}
		return nil
	}).Store()
	data, row := noise("data", 8<<20), make([]byte, 100)
	p := writeCut(t, s, data)
	for offset := 0; offset+len(row) < len(data); offset += 1000 {
		if must(t, s.ReadPart(t.Context(), p, offset, row)); !bytes.Equal(row, data[offset:][:len(row)]) {
			t.Fatalf("the row at %d is wrong", offset)
		}
	}
	if requests > 16 {
		t.Errorf("8,000 rows took %d requests", requests)
	}
}

func TestEveryBlockIsChecked(t *testing.T) {
	base := memstore.New()
	p := writeCut(t, base.Store(), noise("data", 3*block+10))
	for offset := 5; offset < p.Bytes(); offset += block {
		files := base.Snapshot()
		content, _ := files.Read(p.Name())
		content[offset] ^= 1
		files.Write(p.Name(), content)
		s := files.Store()
		for range 2 { // a bad block is not kept for the next read
			wantError(t, s.ReadPart(t.Context(), p, offset+1, make([]byte, 1)), storage.ErrDamaged, "the block at byte")
		}
		wantError(t, s.ReadPart(t.Context(), p, 0, make([]byte, p.Bytes())), storage.ErrDamaged)
		wantError(t, s.VerifyPart(t.Context(), p), storage.ErrDamaged)
	}
}

func TestWritePartRefusesWhatCouldNotBeReadBack(t *testing.T) {
	ctx, files := t.Context(), memstore.New()
	for want, call := range map[string]struct {
		id     storage.ID
		chunks []layout.Chunk
		data   [][]byte
	}{
		"sizes of the chunks":          {version(1, 0, 0), []layout.Chunk{flat("a", 0, 2)}, [][]byte{{1}}},
		"has not the sizes":            {version(1, 0, 0), []layout.Chunk{flat("a", 0, 0)}, nil},
		`"a\n": the offset -1`:         {version(1, 0, 0), []layout.Chunk{flat("a\n", -1, 1)}, [][]byte{{1}}},
		"too large":                    {version(1, 0, 0), []layout.Chunk{flat("a", 0, 1<<62), flat("b", 0, 1<<62)}, nil},
		"muster-0.0.0-0-0.part is out": {},
	} {
		_, err := files.Store().WritePart(ctx, call.id, 0, 0, call.chunks, call.data)
		wantError(t, err, nil, want)
	}
	if names := files.Names(); names != nil {
		t.Errorf("%q were written", names)
	}
}

// A hollow backend has one part, whose data is all zeros, and keeps only its table.
type hollow struct {
	storage.Backend
	size  int
	table []byte
}

func (h *hollow) Put(_ context.Context, _ string, content storage.Content, _ storage.Mode) error {
	h.size = content.Size
	for piece := range content.Pieces {
		h.table = piece
	}
	return nil
}

func (h *hollow) Get(_ context.Context, _ string, offset int, into []byte) (int, error) {
	if start := h.size - len(h.table); offset >= start {
		copy(into, h.table[offset-start:])
	} else {
		clear(into)
	}
	return h.size, nil
}

func TestAPartMayHaveMoreThanFourGiB(t *testing.T) {
	const pieces = 1<<12 + 1
	s, zeros := storage.New(&hollow{}, "hollow"), make([]byte, 1<<20)
	chunks := slices.Repeat([]layout.Chunk{flat("a", 0, len(zeros))}, pieces)
	p, err := s.WritePart(t.Context(), version(1, 0, 0), 0, 0, chunks, slices.Repeat([][]byte{zeros}, pieces))
	must(t, err)
	must(t, s.ReadPart(t.Context(), &p, 1<<32+5, make([]byte, 100)))
}
