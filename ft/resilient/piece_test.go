package resilient_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

func TestEveryKindOfPieceOutlivesADeath(t *testing.T) {
	p := &program{steps: 3, afterSave: dieTogether(2, 1)}
	p.run(t, 4)
	p.expect(t, []int{0, 2}, []int{4, 4, 3})
}

func TestABlockIsLoadedInAnyOtherBox(t *testing.T) {
	shape := []int{4, 6, 5}
	whole := make([]float32, 4*6*5)
	for i := range whole {
		whole[i] = float32(i)
	}
	each(t, 4, resilient.Config{}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
		rank := e.Comm().Rank()
		start, size := []int{rank / 2 * 2, rank % 2 * 3, 0}, []int{2, 3, 5}
		err := e.Save(ctx, 1, resilient.Block("boxes", shape, start, size, ft.Subarray(whole, shape, start, size)),
			resilient.Piece{Name: "ranges", Offset: 30 * rank, Data: ft.Slice(whole[30*rank:][:30])})
		for _, name := range []string{"boxes", "ranges"} {
			box, flat := make([]float32, len(whole)), make([]float32, 50)
			start, size = []int{1, 1, rank}, []int{3, 4, 2}
			if err == nil {
				_, _, err = e.Load(ctx, resilient.Block(name, shape, start, size, ft.Subarray(box, shape, start, size)),
					resilient.Piece{Name: name, Offset: 7 + rank, Data: ft.Slice(flat)})
			}
			for i := range box {
				inside := i/30 >= 1 && i/5%6 >= 1 && i/5%6 < 5 && i%5 >= rank && i%5 < rank+2
				if err == nil && (inside && box[i] != whole[i] || !inside && box[i] != 0 || !slices.Equal(flat, whole[7+rank:][:50])) {
					return fmt.Errorf("%s came back as %v and %v", name, box, flat)
				}
			}
		}
		return err
	}, is(nil))
}

func TestBadPiecesAreRefusedAtEveryRank(t *testing.T) {
	each(t, 2, resilient.Config{}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
		four, number := ft.Slice(make([]int, 4)), 0
		good := resilient.Block("a", []int{2, 2}, []int{0, 0}, []int{2, 2}, four)
		moved := good
		moved.Offset = 1
		rank := e.Comm().Rank()
		saved := []resilient.Piece{good, resilient.Value("v", &number), resilient.Constant(ints(0, 5))}
		saved[2].Name = "c"
		if err := e.Save(ctx, 1, saved...); err != nil {
			return err
		}
		type refusal struct {
			words string
			piece resilient.Piece
		}
		at := func(bad refusal) []resilient.Piece {
			return append(saved[:3:3], []resilient.Piece{bad.piece}[:rank]...)
		}
		for _, bad := range []refusal{
			{"not within the shape", resilient.Block("b", []int{2, 2}, []int{1, 0}, []int{2, 2}, four)},
			{"has 2 elements, and the data 4", resilient.Block("b", []int{2, 2}, []int{0, 0}, []int{1, 2}, four)},
			{"the start 1 and the size 2", resilient.Block("b", []int{2, 2}, []int{0}, []int{2, 2}, four)},
			{"no dimensions", resilient.Block("b", nil, nil, nil, four)},
			{"too large", resilient.Block("b", []int{1 << 30, 1 << 30, 1 << 30}, []int{0, 0, 0}, []int{1, 2, 2}, four)},
			{"no Offset", moved},
			{"has the shape [2 2] at rank 0", resilient.Block("a", []int{4}, []int{0}, []int{4}, four)},
			{"pointer is nil", resilient.Value[int]("b", nil)},
			{"func", resilient.Value("b", new(func()))},
			{"use Own", resilient.Value("v", &rank)},
			{"both as Constant and not", resilient.Piece{Name: "c", Offset: 9, Data: four}},
		} {
			if err := e.Save(ctx, 2, at(bad)...); !errors.Is(err, ft.ErrInvalid) || !says(bad.words)(err) {
				return fmt.Errorf("saving gave %q, want %q", fmt.Sprint(err), bad.words)
			}
		}
		number = 9
		for _, bad := range []refusal{
			{"with the shape [2 2], not [1 4]", resilient.Block("a", []int{1, 4}, []int{0, 0}, []int{1, 4}, four)},
			{"is not a string", resilient.Value("v", new(string))},
			{"saved as gob, not gob-list", resilient.Own("v", new([]int))},
		} {
			if _, _, err := e.Load(ctx, at(bad)...); !errors.Is(err, ft.ErrInvalid) || !says(bad.words)(err) || number != 9 {
				return fmt.Errorf("loading gave %d and %q, want %q", number, fmt.Sprint(err), bad.words)
			}
		}
		if step, _, err := e.Load(ctx, saved...); err != nil || step != 1 || number != 0 {
			return fmt.Errorf("then Load gave step %d, %d and %w", step, number, err)
		}
		return nil
	}, is(nil))
}

func TestOwnGoesBackToItsRank(t *testing.T) {
	each(t, 3, resilient.Config{}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
		want := slices.Repeat([]string{fmt.Sprint(e.Comm().Rank())}, 5*e.Comm().Rank())
		got := []string{"stale"}
		err := e.Save(ctx, 1, resilient.Own("names", &want))
		_, _, loadErr := e.Load(ctx, resilient.Own("names", &got))
		n, _, lenErr := e.Len(ctx, "names")
		if err = errors.Join(err, loadErr, lenErr); err != nil || n != 15 || !slices.Equal(got, want) {
			return fmt.Errorf("got %q of %d: %w", got, n, err)
		}
		return nil
	}, is(nil))
}

func TestConstantsStayAndMayBeAddedTo(t *testing.T) {
	each(t, 3, resilient.Config{}, func(ctx context.Context, job *ft.Job, e *resilient.Epoch) error {
		rank := e.Comm().Rank()
		if e.Number() == 0 {
			err := errors.Join(e.Save(ctx, 1, resilient.Constant(ints(rank, rank))), e.Save(ctx, 2), e.Save(ctx, 3, resilient.Constant(ints(3+rank, 3+rank))))
			return errors.Join(err, dieTogether(0, 1)(ctx, job, e, 0))
		}
		// No Load comes first, and what is marked again is not copied again.
		got := make([]int, 6)
		err := e.Save(ctx, 4, resilient.Constant(ints(0, got...)))
		if _, _, loadErr := e.Load(ctx, ints(0, got...)); err != nil || loadErr != nil || !slices.Equal(got, []int{0, 1, 2, 3, 4, 5}) {
			return fmt.Errorf("got %v: %w", got, errors.Join(err, loadErr))
		}
		return nil
	}, is(nil))
}

func bytesSent(job *ft.Job) (total int) {
	for m := range job.Metrics() {
		if m.Name == "muster_message_bytes_total" {
			total += int(m.Value)
		}
	}
	return total
}

func TestASaveSendsNeitherAnIndexNorConstantsAgain(t *testing.T) {
	const ranks, count = 4, 200
	each(t, ranks, resilient.Config{}, func(ctx context.Context, job *ft.Job, e *resilient.Epoch) error {
		rank, measure := e.Comm().Rank(), 0.0
		pieces := []resilient.Piece{resilient.Value("measure", &measure), resilient.Constant(ints(rank<<16, make([]int, 1<<16)...))}
		for i := range count {
			pieces = append(pieces, resilient.Piece{Name: fmt.Sprintf("%0100d", i), Offset: rank, Data: ft.Slice([]byte{1})})
		}
		for step, indexed := range []bool{true, false, false, true, false} {
			if measure = 1 / float64(step+1); step == 3 && rank == 2 {
				pieces[5].Offset = ranks
			}
			before := bytesSent(job)
			if err := e.Save(ctx, step, pieces...); err != nil {
				return err
			}
			if sent := bytesSent(job) - before; indexed != (sent > 10*count) || step > 0 && sent > 1<<19 {
				return fmt.Errorf("Save %d has sent %d bytes", step, sent)
			}
		}
		return nil
	}, is(nil))
}

// counted counts its encodings.
type counted struct{ encodings *int }

func (c counted) GobEncode() ([]byte, error) {
	*c.encodings++
	return []byte{1}, nil
}

func (*counted) GobDecode([]byte) error { return nil }

func TestAConstantValueIsEncodedOnce(t *testing.T) {
	each(t, 2, resilient.Config{}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
		encodings := 0
		piece := resilient.Constant(resilient.Value("graph", &counted{&encodings}))
		err := errors.Join(e.Save(ctx, 1, piece), e.Save(ctx, 2, piece), e.Save(ctx, 3, piece))
		if _, _, loadErr := e.Load(ctx, piece); err != nil || loadErr != nil || encodings != 1 {
			return fmt.Errorf("%d encodings: %w", encodings, errors.Join(err, loadErr))
		}
		return nil
	}, is(nil))
}
