package resilient_test

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

// frozen is what three ranks saved as step 7 in testdata/format1. Every later release must load it, so neither
// those files nor these values ever change.
type frozen struct {
	Field [2][3][4]float64
	Mesh  [3]struct {
		Cell   int32
		Weight float64
	}
	Halves  [3]ft.BFloat16
	Sum     ft.ExactSum
	Notes   map[string][]int
	Nothing *int
	Heavy   heavy
	Queue   []string
}

// heavy is large enough in memory to be encoded in pieces.
type heavy struct {
	Name  string
	Table map[int][]bulky
}

type bulky struct {
	N int
	_ [1 << 16]byte
}

func frozenState() *frozen {
	f := &frozen{
		Halves: [3]ft.BFloat16{0x3f80, 0xc000, 0x7f80}, Notes: map[string][]int{"a": {1, 2}, "é": {-3}},
		Heavy: heavy{"large", map[int][]bulky{1: make([]bulky, 70), 2: {{N: 5}}}}, Queue: []string{"p", "q", "r"},
	}
	for i := range 24 {
		f.Field[i/12][i/4%3][i%4], f.Mesh[i%3].Cell, f.Mesh[i%3].Weight, f.Heavy.Table[1][3*i].N = float64(i)/3, int32(-i), float64(i), i
	}
	f.Sum.Add(1e300, -1e-300, 0.1)
	return f
}

func TestAJobResumesFromFormat1(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	each(t, 1, resilient.Config{Dir: dir}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
		got, cells := &frozen{Nothing: new(int)}, make([]float64, 24)
		step, _, err := e.Load(ctx,
			resilient.Block("field", []int{2, 3, 4}, []int{0, 0, 0}, []int{2, 3, 4}, ft.Slice(cells)),
			resilient.Piece{Name: "mesh", Data: ft.Slice(got.Mesh[:])},
			resilient.Piece{Name: "halves", Data: ft.Slice(got.Halves[:])},
			resilient.Piece{Name: "sum", Data: ft.Value(&got.Sum)},
			resilient.Value("notes", &got.Notes), resilient.Value("nothing", &got.Nothing), resilient.Value("heavy", &got.Heavy),
			resilient.Own("queue", &got.Queue))
		for i, cell := range cells {
			got.Field[i/12][i/4%3][i%4] = cell
		}
		if err == nil && (step != 7 || !reflect.DeepEqual(got, frozenState())) {
			return fmt.Errorf("step %d has come back changed", step)
		}
		return err
	}, is(nil))
}
