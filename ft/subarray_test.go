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

// The larger box goes in several pieces, which end in the middle of rows.
func TestBoxesServeEveryKindOfOperation(t *testing.T) {
	for _, n := range []int{2, 46} {
		shape, corner, size := []int{n + 2, n + 2, n + 3}, []int{1, 1, 2}, []int{n, n, n}
		// cube has first, first+step and so on in its box, and -1 elsewhere.
		cube := func(first, step int) []int {
			s := make([]int, shape[0]*shape[1]*shape[2])
			for i := range s {
				x, y, z := i/shape[2]/shape[1]-1, i/shape[2]%shape[1]-1, i%shape[2]-2
				if s[i] = -1; min(x, y, z) >= 0 && max(x, y, z) < n {
					s[i], first = first, first+step
				}
			}
			return s
		}
		box := func(s []int) ft.Buffer { return ft.Subarray(s, shape, corner, size) }
		chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) error {
			c := job.World()
			own, other, s := c.Rank(), 1-c.Rank(), cube(0, 0)
			var errs []error
			expect := func(what string, err error, want []int) {
				if err != nil || !slices.Equal(s, want) {
					errs = append(errs, err, fmt.Errorf("%s of a box of %d is wrong", what, n))
				}
			}

			expect("Sendrecv", errorOf(c.Sendrecv(ctx, box(cube(own, 1)), other, 0, box(s), other, 0)), cube(other, 1))
			expect("Allreduce", c.Allreduce(ctx, box(s), box(s), ft.Sum), cube(1, 2))

			half := func(s []int, rank int) ft.Buffer {
				return ft.Subarray(s, shape, []int{1 + rank*n/2, 1, 2}, []int{n / 2, n, n})
			}
			s = cube(0, 0)
			errs = append(errs, errorOf(c.Sendrecv(ctx, half(cube(5, 3), own), own, 0, half(s, own), own, 0)))
			expect("Allgather", c.Allgather(ctx, half(s, own), box(s)), cube(5, 3))

			w, err := c.NewWindow(ctx, ft.Slice(make([]int, n*n*n)))
			if err != nil {
				return err
			}
			errs = append(errs, w.Fence(ctx), w.Put(box(cube(own, 7)), other, 0), w.Fence(ctx))
			expect("Get", errors.Join(w.Get(box(s), own, 0), w.Fence(ctx), w.Free(ctx)), cube(other, 7))
			return errors.Join(errs...)
		})
	}
}
