package ft_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
)

func TestShapesServeEveryKindOfOperation(t *testing.T) {
	const n = 150
	transposed := ft.BlockShape[int](1).Repeat(n, n).Repeat(n, 1)
	matrix := func(row, column int) []int {
		s := make([]int, n*n)
		for i := range s {
			s[i] = i/n*row + i%n*column
		}
		return s
	}
	chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) error {
		c := job.World()
		other, s := 1-c.Rank(), matrix(0, 0)
		b := ft.Shaped(s, 0, transposed)
		var errs []error
		expect := func(what string, err error, want []int) {
			if err != nil || !slices.Equal(s, want) {
				errs = append(errs, err, fmt.Errorf("%s of a shape is wrong", what))
			}
		}
		expect("Sendrecv", errorOf(c.Sendrecv(ctx, ft.Slice(matrix(1, 1000)), other, 0, b, other, 0)), matrix(1000, 1))
		expect("Allreduce", c.Allreduce(ctx, b, b, ft.Sum), matrix(2000, 2))

		for _, bad := range []ft.Buffer{ft.Shaped(s, 1, transposed), ft.Shaped(s, 0, ft.BlockShape[int](2).Repeat(2, 1))} {
			if _, err := c.Recv(ctx, bad, other, 0); !errors.Is(err, ft.ErrInvalid) {
				errs = append(errs, fmt.Errorf("a receive into a bad shape gave %w", err))
			}
		}

		w, err := c.NewWindow(ctx, ft.Slice(matrix(3, 5000)))
		if err != nil {
			return err
		}
		expect("Get", errors.Join(w.Fence(ctx), w.Get(b, other, 0), w.Fence(ctx), w.Free(ctx)), matrix(5000, 3))
		return errors.Join(errs...)
	})
}
