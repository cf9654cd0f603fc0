package resilient_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

var words = strings.Fields("a bb ccc dddd eeeee ffffff g hh")

func shout(ctx context.Context, c *ft.Comm, started func()) error {
	got, err := resilient.Map(ctx, c, words, func(_ context.Context, word string) (string, error) {
		started()
		return strings.ToUpper(word), nil
	})
	if err == nil && strings.Join(got, " ") != strings.ToUpper(strings.Join(words, " ")) {
		err = fmt.Errorf("got %v", got)
	}
	return err
}

func TestMapAtEveryKillPoint(t *testing.T) {
	var started atomic.Int32
	body := func(ctx context.Context, job *ft.Job) error {
		return shout(ctx, job.World(), func() { started.Add(1) })
	}
	t.Log(chaos.Explore(t, 3, body, chaos.After(func(killed []int) error {
		if n := int(started.Swap(0)); n > len(words)+len(killed) {
			return fmt.Errorf("%d tasks were started", n)
		}
		return nil
	})), "runs")
	t.Log(chaos.Explore(t, 3, body, chaos.Kill(0, 14)), "runs with two deaths")
}

func TestMapInsideRun(t *testing.T) {
	chaos.Explore(t, 2, func(ctx context.Context, job *ft.Job) error {
		_, err := resilient.Run(ctx, job.World(), resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
			return shout(ctx, e.Comm(), func() {})
		})
		return err
	}, chaos.Spares(1))
}

// A death in the barrier lets only some of the survivors reach Map.
func TestMapAfterOtherWorkInsideRun(t *testing.T) {
	chaos.Explore(t, 3, func(ctx context.Context, job *ft.Job) error {
		_, err := resilient.Run(ctx, job.World(), resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
			if err := e.Comm().Barrier(ctx); err != nil {
				return err
			}
			return shout(ctx, e.Comm(), func() {})
		})
		return err
	})
}

// The first task ends only when all the others have, which no fixed division would allow.
func TestMapGivesTasksToWhoeverIsFree(t *testing.T) {
	const tasks = 20
	var finished atomic.Int32
	rest := make(chan struct{})
	chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) error {
		_, err := resilient.Map(ctx, job.World(), slices.Concat([]bool{true}, make([]bool, tasks)), func(_ context.Context, slow bool) ([]byte, error) {
			if slow {
				<-rest
			} else if finished.Add(1) == tasks {
				close(rest)
			}
			return make([]byte, 100<<10), nil
		})
		return err
	})
}

func TestMapEndsEverywhereOnAnError(t *testing.T) {
	chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
		_, err := resilient.Map(ctx, job.World(), []int{0, 1, 2, 3}, func(ctx context.Context, task int) (int, error) {
			if task == 2 {
				return 0, errors.New("bad input")
			}
			return 0, block(ctx)
		})
		if !says("task 2: bad input")(err) {
			return fmt.Errorf("Map gave %w", err)
		}
		return nil
	})
}

func TestMapChecksItsArguments(t *testing.T) {
	chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
		c, same := job.World(), func(_ context.Context, task int) (int, error) { return task, nil }
		_, uneven := resilient.Map(ctx, c, make([]int, c.Rank()), same)
		_, nilWork := resilient.Map[int, int](ctx, c, []int{1}, nil)
		_, unencodable := resilient.Map(ctx, c, []int{1}, func(context.Context, int) (func(), error) { return func() {}, nil })
		for i, err := range []error{uneven, nilWork, unencodable} {
			if !errors.Is(err, ft.ErrInvalid) {
				return fmt.Errorf("case %d gave %w", i, err)
			}
		}
		_, err := resilient.Map(ctx, c, nil, same)
		return err
	})
}

func TestMapNamesATaskThatKillsItsRanks(t *testing.T) {
	type body func(context.Context, *ft.Comm) error
	callers := map[string]func(context.Context, *ft.Comm, body) error{
		"alone": func(ctx context.Context, c *ft.Comm, b body) error { return b(ctx, c) },
		"in a Run": func(ctx context.Context, c *ft.Comm, b body) error {
			_, err := resilient.Run(ctx, c, resilient.Config{ReplaceWait: -1}, func(ctx context.Context, e *resilient.Epoch) error {
				if err := shout(ctx, e.Comm(), func() {}); err != nil {
					return err
				}
				return b(ctx, e.Comm())
			})
			return err
		},
		"after a Save in each epoch": func(ctx context.Context, c *ft.Comm, b body) error {
			_, err := resilient.Run(ctx, c, resilient.Config{ReplaceWait: -1}, func(ctx context.Context, e *resilient.Epoch) error {
				if err := e.Save(ctx, 7); err != nil {
					return err
				}
				return b(ctx, e.Comm())
			})
			return err
		},
	}
	tasks := make([]int, 20)
	for i := range tasks {
		tasks[i] = i
	}
	for name, call := range callers {
		for _, deadly := range [][]int{{0}, {1}, {9}, {19}, {4, 5}} {
			t.Run(fmt.Sprint(name, deadly), func(t *testing.T) {
				var named atomic.Int32
				// Two deadly tasks may take a rank together with the one that knew what it was running.
				chaos.Run(t, 4*len(deadly)*len(deadly), func(ctx context.Context, job *ft.Job) error {
					err := call(ctx, job.World(), func(mapCtx context.Context, c *ft.Comm) error {
						_, err := resilient.Map(mapCtx, c, tasks, func(taskCtx context.Context, task int) (int, error) {
							if slices.Contains(deadly, task) {
								return 0, errors.Join(job.Leave(ctx), block(taskCtx))
							}
							return task, nil
						})
						return err
					})
					if job.Context().Err() != nil {
						return nil
					}
					if ft.Recoverable(err) || !slices.ContainsFunc(deadly, func(task int) bool { return says(fmt.Sprintf("task %d: 3 ranks", task))(err) }) {
						return fmt.Errorf("Map gave %w", err)
					}
					named.Add(1)
					return nil
				})
				if named.Load() == 0 {
					t.Error("no rank was left to name the task")
				}
			})
		}
	}
}

func TestMapExemptsTheBackupOnceOneHasDiedWithItsDispatcher(t *testing.T) {
	const ranks = 5
	ranktest.Run(t, ranktest.Spec{Ranks: ranks, Lost: []int{0, 1}}, func(r *ranktest.Rank) {
		tasks, ran := make([]int, 200), 0
		got, err := resilient.Map(r.Ctx, r.World, tasks, func(context.Context, int) (int, error) {
			if ran++; ran == 1 {
				r.Note(fmt.Sprint("began ", r.Rank), "")
				for rank := range ranks {
					r.AwaitNote(fmt.Sprint("began ", rank))
				}
				if r.Rank < 2 {
					r.Die()
				}
				r.AwaitFailed(0, 1)
			}
			return 1, nil
		})
		if r.Must(err); len(got) != len(tasks) || slices.Contains(got, 0) || r.Rank == 3 && ran != 1 {
			r.Fatalf("this rank ran %d tasks, and the results are %v", ran, got)
		}
	})
}

// Spares take the numbers of the dispatcher and the backup, and have not seen them die.
func TestSparesLearnThatMapExemptsTheBackup(t *testing.T) {
	const ranks = 4
	ranktest.Run(t, ranktest.Spec{Ranks: ranks, Spares: 2, Lost: []int{0, 1}}, func(r *ranktest.Rank) {
		_, err := resilient.Run(r.Ctx, r.World, resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
			exempt := r.Rank >= ranks && e.Comm().Rank() == 1
			_, err := resilient.Map(ctx, e.Comm(), make([]int, 200), func(context.Context, int) (int, error) {
				switch {
				case exempt:
					return 0, errors.New("the new backup was given a task")
				case r.HasNote("dying"):
					time.Sleep(time.Millisecond)
					return 1, nil
				}
				r.Note(fmt.Sprint("began ", r.Rank), "")
				if r.Rank == 0 {
					for rank := range ranks {
						r.AwaitNote(fmt.Sprint("began ", rank))
					}
					r.Signal(1, syscall.SIGKILL)
					r.Note("dying", "")
					r.Die()
				}
				r.AwaitFailed(0, 1)
				return 1, nil
			})
			return err
		})
		r.Must(err)
	})
}

// The one task is offered in turn to ranks that have died but are not yet known to have.
func TestRanksThatDieTogetherCountOnceAgainstATask(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 6, Lost: []int{1, 2, 3, 4, 5}}, func(r *ranktest.Rank) {
		got, err := resilient.Map(r.Ctx, r.World, []int{0, 1}, func(ctx context.Context, task int) (int, error) {
			switch {
			case r.Rank != 0:
				r.Note("began", fmt.Sprint(r.Rank))
				return 0, block(ctx)
			case task == 0:
				first, _ := strconv.Atoi(r.AwaitNote("began"))
				idle := slices.DeleteFunc([]int{1, 2, 3, 4, 5}, func(rank int) bool { return rank == first })
				for _, rank := range idle {
					r.Signal(rank, syscall.SIGSTOP)
				}
				for _, rank := range slices.Concat([]int{first}, idle) {
					r.Signal(rank, syscall.SIGKILL)
					r.AwaitFailed(rank)
				}
			}
			return task, nil
		})
		if err != nil || !slices.Equal(got, []int{0, 1}) {
			r.Fatalf("got %v, %v", got, err)
		}
	})
}
