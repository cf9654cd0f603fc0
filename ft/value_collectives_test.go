package ft_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
)

// valueCollective runs one collective on words that say who sent them to whom, and gives the result that is due.
type valueCollective[T any] func(ctx context.Context, c *ft.Comm, word func(from, to int) T) (got, want any, err error)

func each[T any](c *ft.Comm, value func(rank int) T) (all []T) {
	for rank := range c.Size() {
		all = append(all, value(rank))
	}
	return all
}

// The last rank is the root.
func valueCollectives[T any](combine func(a, b T) T) map[string]valueCollective[T] {
	return map[string]valueCollective[T]{
		"BcastValue": func(ctx context.Context, c *ft.Comm, word func(from, to int) T) (any, any, error) {
			got, err := ft.BcastValue(ctx, c, word(c.Rank(), 0), c.Size()-1)
			return got, word(c.Size()-1, 0), err
		},
		"GatherValues": func(ctx context.Context, c *ft.Comm, word func(from, to int) T) (any, any, error) {
			got, err := ft.GatherValues(ctx, c, word(c.Rank(), 0), c.Size()-1)
			if c.Rank() != c.Size()-1 {
				return got, []T(nil), err
			}
			return got, each(c, func(r int) T { return word(r, 0) }), err
		},
		"AllgatherValues": func(ctx context.Context, c *ft.Comm, word func(from, to int) T) (any, any, error) {
			got, err := ft.AllgatherValues(ctx, c, word(c.Rank(), 0))
			return got, each(c, func(r int) T { return word(r, 0) }), err
		},
		"ScatterValues": func(ctx context.Context, c *ft.Comm, word func(from, to int) T) (any, any, error) {
			got, err := ft.ScatterValues(ctx, c, each(c, func(r int) T { return word(c.Rank(), r) }), c.Size()-1)
			return got, word(c.Size()-1, c.Rank()), err
		},
		"AlltoallValues": func(ctx context.Context, c *ft.Comm, word func(from, to int) T) (any, any, error) {
			got, err := ft.AlltoallValues(ctx, c, each(c, func(r int) T { return word(c.Rank(), r) }))
			return got, each(c, func(r int) T { return word(r, c.Rank()) }), err
		},
		"AllreduceValue": func(ctx context.Context, c *ft.Comm, word func(from, to int) T) (any, any, error) {
			got, err := ft.AllreduceValue(ctx, c, word(c.Rank(), 0), combine)
			want := word(0, 0)
			for r := 1; r < c.Size(); r++ {
				want = combine(want, word(r, 0))
			}
			return got, want, err
		},
	}
}

func bracket(a, b string) string { return "(" + a + " " + b + ")" }

func first[T any](a, _ T) T { return a }

// checked turns a wrong success into an error.
func checked(got, want any, err error) error {
	if err == nil && !reflect.DeepEqual(got, want) {
		return fmt.Errorf("got %.80v, want %.80v", got, want)
	} else if err != nil && got != nil && !reflect.ValueOf(got).IsZero() {
		return fmt.Errorf("got %.80v with the error %s", got, err.Error())
	}
	return err
}

func words(repeats int) func(from, to int) string {
	return func(from, to int) string { return strings.Repeat(fmt.Sprint(from, ">", to), repeats*(from+to)) }
}

func TestCollectivesOfValues(t *testing.T) {
	for name, collective := range valueCollectives(bracket) {
		t.Run(name, func(t *testing.T) {
			for _, ranks := range []int{1, 2, 9} {
				chaos.Run(t, ranks, func(ctx context.Context, job *ft.Job) error {
					return errors.Join(checked(collective(ctx, job.World(), words(1))), checked(collective(ctx, job.World(), words(5000))))
				})
			}
		})
	}
}

func TestCollectivesOfValuesAtEveryDeath(t *testing.T) {
	for name, collective := range valueCollectives(bracket) {
		t.Run(name, func(t *testing.T) {
			chaos.Explore(t, 3, func(ctx context.Context, job *ft.Job) error {
				if err := checked(collective(ctx, job.World(), words(1))); err != nil && !errors.Is(err, ft.ErrProcFailed) {
					return err
				}
				if _, err := job.World().Agree(ctx, 0); !ft.Recoverable(err) {
					return err
				}
				return nil
			})
		})
	}
}

// refusedBySome runs a body in which some rank must get an ErrInvalid with these words. The others may get their
// results, but their next collective must not wait for it.
func refusedBySome(t *testing.T, words string, body func(ctx context.Context, c *ft.Comm) error) {
	t.Helper()
	var refused atomic.Bool
	chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
		c := job.World()
		err := body(ctx, c)
		if err == nil {
			err = c.Barrier(ctx)
		}
		if errors.Is(err, ft.ErrInvalid) && strings.Contains(err.Error(), words) {
			refused.Store(true)
		} else if !errors.Is(err, ft.ErrRevoked) {
			return fmt.Errorf("want a refusal or a revoke, got: %w", err)
		}
		return errorOf(c.Agree(ctx, 0))
	})
	if !refused.Load() {
		t.Errorf("no rank said %q", words)
	}
}

func TestAValueThatCannotTravelKeepsNobodyWaiting(t *testing.T) {
	for name, collective := range valueCollectives(first[any]) {
		t.Run(name, func(t *testing.T) {
			refusedBySome(t, name+" at rank 2: invalid argument: encoding a", func(ctx context.Context, c *ft.Comm) error {
				return checked(collective(ctx, c, func(from, _ int) any { return []any{0, 1, make(chan int)}[from] }))
			})
			refusedBySome(t, "the value from rank", func(ctx context.Context, c *ft.Comm) error {
				if c.Rank() == 0 {
					return checked(valueCollectives(first[int])[name](ctx, c, func(int, int) int { return 1 }))
				}
				return checked(valueCollectives(bracket)[name](ctx, c, words(1)))
			})
		})
	}
}

func TestMisusedCollectivesOfValuesKeepNobodyWaiting(t *testing.T) {
	// announce sends a root's first step by hand.
	announce := func(op string, size uint32) func(ctx context.Context, c *ft.Comm) error {
		return func(ctx context.Context, c *ft.Comm) error {
			if c.Rank() != 0 {
				return errorOf(ft.BcastValue(ctx, c, "", 0))
			}
			return c.Bcast(ctx, ft.Value(&struct{ mark, size uint32 }{crc32.ChecksumIEEE([]byte(op)), size}), 0)
		}
	}
	for words, body := range map[string]func(ctx context.Context, c *ft.Comm) error{
		"take 2147483648 bytes":      announce("BcastValue", 1<<31),
		"not in the same collective": announce("Bcast", 8),
		"root 3 is not between": func(ctx context.Context, c *ft.Comm) error {
			return errorOf(ft.BcastValue(ctx, c, 0, 3*min(c.Rank(), 1)))
		},
		"2 values for 3 ranks": func(ctx context.Context, c *ft.Comm) error {
			return errorOf(ft.AlltoallValues(ctx, c, make([]int, 3-c.Rank()%2)))
		},
		"0 values for 3 ranks": func(ctx context.Context, c *ft.Comm) error { return errorOf(ft.ScatterValues[int](ctx, c, nil, 1)) },
		"the function is nil":  func(ctx context.Context, c *ft.Comm) error { return errorOf(ft.AllreduceValue(ctx, c, 0, nil)) },
		"panicked: no": func(ctx context.Context, c *ft.Comm) error {
			return errorOf(ft.AllreduceValue(ctx, c, 0, func(int, int) int { panic("no") }))
		},
		"the context is nil": func(ctx context.Context, c *ft.Comm) error {
			return errorOf(ft.AllgatherValues([]context.Context{ctx, nil, ctx}[c.Rank()], c, 0))
		},
	} {
		refusedBySome(t, words, body)
	}
	for _, collective := range valueCollectives(first[int]) {
		wantInvalid(t, thirdOf(collective(t.Context(), nil, func(int, int) int { return 0 })), "communicator is nil")
	}
}

func TestAContextThatEndsStopsTheFunction(t *testing.T) {
	chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
		c, calls := job.World(), 0
		ending, cancel := context.WithCancel(ctx)
		defer cancel()
		_, err := ft.AllreduceValue(ending, c, 0, func(int, int) int { calls++; cancel(); return 0 })
		if calls > 1 || !errors.Is(err, []error{context.Canceled, ft.ErrRevoked, ft.ErrRevoked}[c.Rank()]) {
			return fmt.Errorf("after %d calls: %w", calls, err)
		}
		return errorOf(c.Agree(ctx, 0))
	})
}

func TestResultsAreCopies(t *testing.T) {
	own := []int{1}
	got, err := ft.BcastValue(t.Context(), alone(t).World(), own, 0)
	if own[0]++; err != nil || !slices.Equal(got, []int{1}) {
		t.Errorf("got %v, %v", got, err)
	}
}
