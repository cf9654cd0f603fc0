package collectives

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
)

type call func(ctx context.Context, c *ft.Comm, send, recv []int) error

// untouched runs a call that must fail at both of two ranks, or be caught at the next, with no buffer changed.
func untouched(t *testing.T, text string, calls ...call) {
	t.Helper()
	errs := make([]error, len(calls))
	chaos.Run(t, len(calls), func(ctx context.Context, job *ft.Job) error {
		c := job.World()
		send, recv := slices.Repeat([]int{10 + c.Rank()}, 8), make([]int, 8)
		err := calls[c.Rank()](ctx, c, send, recv)
		if err == nil {
			err = c.Barrier(ctx)
		}
		if errs[c.Rank()] = err; !errors.Is(err, ft.ErrInvalid) && !errors.Is(err, ft.ErrRevoked) {
			return fmt.Errorf("got %w", err)
		}
		if slices.Max(recv) != 0 || slices.Min(send) != slices.Max(send) || send[0] != 10+c.Rank() {
			return fmt.Errorf("the buffers became %v and %v", send, recv)
		}
		return nil
	})
	if err := errors.Join(errs...); !errors.Is(err, ft.ErrInvalid) || !strings.Contains(err.Error(), text) {
		t.Errorf("no rank says %q: %v", text, err)
	}
}

func allreduce(n int, op ft.Op) call {
	return func(ctx context.Context, c *ft.Comm, send, recv []int) error {
		return c.Allreduce(ctx, ft.Slice(send[:n]), ft.Slice(recv[:n]), op)
	}
}

func alltoallv(sendCounts, recvCounts []int) call {
	return func(ctx context.Context, c *ft.Comm, send, recv []int) error {
		return c.Alltoallv(ctx, ft.Slice(send), sendCounts, ft.Slice(recv), recvCounts)
	}
}

func TestMismatchedCollectivesChangeNoMemory(t *testing.T) {
	allgather := func(ctx context.Context, c *ft.Comm, send, recv []int) error {
		return c.Allgather(ctx, ft.Slice(send[:4]), ft.Slice(recv))
	}
	floats := func(ctx context.Context, c *ft.Comm, _, _ []int) error {
		return c.Allreduce(ctx, ft.Slice(make([]float64, 4)), ft.Slice(make([]float64, 4)), ft.Sum)
	}
	for name, other := range map[string]call{
		"kind": allgather, "longer": allreduce(8, ft.Sum), "shorter": allreduce(2, ft.Sum), "operator": allreduce(4, ft.Max), "type": floats,
	} {
		t.Run(name, func(t *testing.T) { untouched(t, "not in the same collective", allreduce(4, ft.Sum), other) })
	}
	t.Run("type of a broadcast", func(t *testing.T) {
		untouched(t, "not in the same collective",
			func(ctx context.Context, c *ft.Comm, _, _ []int) error {
				return c.Bcast(ctx, ft.Slice([]float64{1.5}), 0)
			},
			func(ctx context.Context, c *ft.Comm, _, recv []int) error { return c.Bcast(ctx, ft.Slice(recv[:1]), 0) })
	})
	t.Run("counts", func(t *testing.T) {
		untouched(t, "not in the same collective", alltoallv([]int{0, 2}, []int{0, 2}), alltoallv([]int{1, 0}, []int{3, 0}))
	})
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for text, bad := range map[string]call{
		"windows only":            allreduce(4, ft.Overwrite),
		"the zero Op":             allreduce(4, ft.Op{}),
		"nil function":            allreduce(4, ft.NewOp[int](nil, true)),
		"the operator takes int8": allreduce(4, ft.NewOp(func(_, _ []int8) {}, true)),
		"1 counts for 2 ranks":    alltoallv([]int{1}, []int{1, 1}),
		"add up to more":          alltoallv([]int{1, 8}, []int{1, 1}),
		"count of rank 1 is -1":   alltoallv([]int{1, 1}, []int{1, -1}),
		"buffers overlap": func(ctx context.Context, c *ft.Comm, send, _ []int) error {
			return c.Alltoall(ctx, ft.Slice(send), ft.Slice(send))
		},
		"for each of 2 ranks": func(ctx context.Context, c *ft.Comm, send, recv []int) error {
			return c.Scatter(ctx, ft.Slice(send), ft.Slice(recv[:3]), 0)
		},
		"this rank's count stands for 32": func(ctx context.Context, c *ft.Comm, send, recv []int) error {
			return c.ReduceScatter(ctx, ft.Slice(send), ft.Slice(recv[:3]), []int{4, 4}, ft.Sum)
		},
	} {
		t.Run(text, func(t *testing.T) { untouched(t, text, bad, allreduce(4, ft.Sum)) })
	}
}

func TestOperatorThatPanicsFailsTheCollective(t *testing.T) {
	broken := ft.NewOp(func(_, _ []int) { panic("spoilt") }, true)
	chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
		err := allreduce(4, broken)(ctx, job.World(), make([]int, 4), make([]int, 4))
		if errors.Is(err, ft.ErrRevoked) && job.World().Rank() != 0 || errors.Is(err, ft.ErrInvalid) && strings.Contains(err.Error(), "spoilt") {
			return nil
		}
		return fmt.Errorf("got %w", err)
	})
}
