package resilient_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/base/datatype"
)

func ints(offset int, values ...int) resilient.Piece {
	return resilient.Piece{Name: "a", Offset: offset, Data: ft.Slice(values)}
}

func TestOverlapsThatDifferAreRefusedEverywhere(t *testing.T) {
	for name, pieces := range map[string][3][]resilient.Piece{
		"at one offset":           {{ints(0, 1)}, {ints(0, 2)}, {ints(0, 3)}},
		"two against one":         {{ints(0, 1)}, {ints(0, 2)}, {ints(0, 2)}},
		"at the edge":             {{ints(0, 0, 1, 2)}, {ints(2, 2, 3, 4)}, {ints(4, -4, 5)}},
		"within one rank":         {{ints(0, 0)}, {ints(1, 1, 2), ints(2, -2)}, nil},
		"across two other ranges": {{ints(0, 0, 1)}, {ints(2, 2, 3)}, {ints(0, 0, 1, 2, -3)}},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, 3, resilient.Config{}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
				if err := e.Save(ctx, 1, ints(0, 7)); err != nil {
					return err
				}
				if err := e.Save(ctx, 2, pieces[e.Comm().Rank()]...); !errors.Is(err, ft.ErrInvalid) || !says(`of "a" are saved by rank`)(err) {
					return fmt.Errorf("Save gave %w", err)
				}
				got := []int{0}
				if step, _, err := e.Load(ctx, ints(0, got...)); err != nil || step != 1 || got[0] != 7 {
					return fmt.Errorf("then Load gave step %d, %v and %w", step, got, err)
				}
				return nil
			}, is(nil))
		})
	}
}

func TestPaddingIsNoDifference(t *testing.T) {
	type padded struct {
		Flags [2]struct {
			Wide   uint16
			Narrow uint8
		}
		Kind  uint8
		Value uint64
	}
	each(t, 3, resilient.Config{}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
		var memory []byte
		for range 6 {
			memory = binary.NativeEndian.AppendUint64(memory, 0x0101010101010101*uint64(e.Comm().Rank()))
		}
		values := datatype.Cast[padded](memory)
		for i := range values {
			v := &values[i]
			v.Flags[0].Wide, v.Flags[0].Narrow, v.Flags[1].Wide, v.Flags[1].Narrow, v.Kind, v.Value = 1, 2, 3, 4, 5, 6
		}
		piece := resilient.Piece{Name: "a", Data: ft.Slice(values)}
		if err := e.Save(ctx, 1, piece); err != nil {
			return err
		}
		values[1].Flags[1].Narrow = uint8(e.Comm().Rank())
		if err := e.Save(ctx, 2, piece); !errors.Is(err, ft.ErrInvalid) {
			return fmt.Errorf("a field that differs gave %w", err)
		}
		return nil
	}, is(nil))
}
