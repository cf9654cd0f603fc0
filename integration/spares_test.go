package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// launchedAs returns the number that the launcher gave each rank of c.
func launchedAs(r *ranktest.Rank, c *ft.Comm) []int {
	numbers := make([]int, c.Size())
	r.Must(c.Allgather(r.Ctx, ft.Value(&r.Rank), ft.Slice(numbers)))
	return numbers
}

// whole replaces ranks until an agreement finds none failed. A replacement enters it with its World.
func whole(r *ranktest.Rank, c *ft.Comm, flags uint64) (*ft.Comm, uint64) {
	for {
		agreed, err := c.Agree(r.Ctx, flags)
		if err == nil {
			return c, agreed
		}
		r.Want(err, ft.ErrProcFailed)
		c, err = c.Replace(r.Ctx, time.Minute)
		r.Must(err)
	}
}

// sparesFirst has the ranks join after the launcher's first spares. Init alone waits only a second for them.
func sparesFirst(t *testing.T, spec ranktest.Spec) ranktest.Spec {
	spec.Options = func(rank int) []ft.Option {
		s := &site{T: t, ctx: t.Context(), etcd: clientv3.Config{Endpoints: []string{os.Getenv("MUSTER_ETCD")}}}
		for spare := 0; rank < spec.Ranks && spare < spec.Spares; spare++ {
			s.awaitKey(fmt.Sprint("/spares/", spec.Ranks+spare))
		}
		return nil
	}
	return spec
}

func TestTwentyReplacementsInARow(t *testing.T) {
	t.Parallel()
	const ranks, deaths = 3, 20
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			spec := ranktest.Spec{Ranks: ranks, Respawns: deaths, Transport: transport, Lost: ramp(0, deaths)}
			result := ranktest.Run(t, spec, func(r *ranktest.Rank) {
				for c := r.World; ; {
					numbers := launchedAs(r, c)
					oldest := slices.Min(numbers)
					if c.Size() != ranks || r.Rank%ranks != c.Rank() || r.Job.Replacement() != (r.Rank >= ranks) {
						r.Fatalf("is rank %d among %v", c.Rank(), numbers)
					}
					if oldest == deaths {
						return
					}
					if _, _ = c.Agree(r.Ctx, 0); r.Rank == oldest { // all have left the allgather
						r.Die()
					}
					for range c.Failures(r.Ctx) {
						break
					}
					var err error
					c, err = c.Replace(r.Ctx, time.Minute)
					r.Must(err)
				}
			})
			for number := range ranks + deaths {
				var pid int
				if _, err := fmt.Sscan(result.Note(fmt.Sprint("pid-", number)), &pid); err != nil || syscall.Kill(pid, 0) == nil {
					t.Errorf("process %d (%d) never ran, or lingers: %v", number, pid, err)
				}
			}
		})
	}
}

func TestAReplacementDiesInABarrier(t *testing.T) {
	t.Parallel()
	ranktest.OnEachTransport(t, sparesFirst(t, ranktest.Spec{Ranks: 4, Spares: 1, Respawns: 1, Lost: []int{2, 4}}), func(r *ranktest.Rank) {
		c := r.World
		switch r.Rank {
		case 2, 4:
			r.Die()
		case 0, 1, 3:
			r.AwaitFailed(2)
			var err error
			c, err = c.Replace(r.Ctx, 0)
			r.Must(err)
			r.Want(c.Barrier(r.Ctx), ft.ErrProcFailed)
		}
		c, _ = whole(r, c, 0)
		if got := launchedAs(r, c); !slices.Equal(got, []int{0, 1, 5, 3}) {
			r.Fatalf("the ranks are %v", got)
		}
	})
}

// Rank 0, which would write the claim, dies at a random instant of Replace.
func TestARankDiesInReplace(t *testing.T) {
	t.Parallel()
	ranktest.Repeat(t, 6, func(t *testing.T, random *rand.Rand) {
		spec := ranktest.Spec{Ranks: 4, Spares: 2, Transport: []string{"shm", "tcp"}[random.IntN(2)], Lost: []int{0, 2}}
		ranktest.Run(t, spec, func(r *ranktest.Rank) {
			c := r.World
			if r.Rank == 2 {
				r.Die()
			} else if !r.Job.Replacement() {
				r.AwaitFailed(2)
			}
			if r.Rank == 0 {
				time.AfterFunc(time.Duration(random.IntN(5000))*time.Microsecond, r.Die)
			}
			for doomed := uint64(0); doomed == 0; {
				c, doomed = whole(r, c, uint64(min(r.Rank, 1)))
			}
			if got := slices.Sorted(slices.Values(launchedAs(r, c))); !slices.Equal(got, []int{1, 3, 4, 5}) {
				r.Fatalf("the ranks are %v", got)
			}
		})
	})
}

func TestReplaceAdmitsAllOrNone(t *testing.T) {
	t.Parallel()
	ranktest.Run(t, sparesFirst(t, ranktest.Spec{Ranks: 4, Spares: 1, Lost: []int{0, 2}}), func(r *ranktest.Rank) {
		c := r.World
		if r.Rank == 0 || r.Rank == 2 {
			r.Die()
		} else if !r.Job.Replacement() {
			r.AwaitFailed(0, 2)
			_, err := c.Replace(r.Ctx, 20*time.Millisecond)
			r.Want(err, ft.ErrNoSpare)
			_, err = c.Grow(r.Ctx, 1-r.Rank)
			r.Want(err, ft.ErrInvalid)
			c, err = c.Grow(r.Ctx, 5)
			r.Must(err)
		}
		c, err := c.Grow(r.Ctx, 5)
		r.Must(err)
		if got := launchedAs(r, c); !slices.Equal(got, []int{1, 3, 4}) {
			r.Fatalf("the ranks are %v", got)
		}
	})
}

func TestCommunicatorsCompeteForSpares(t *testing.T) {
	t.Parallel()
	const teams, spares = 3, 5
	ranktest.Repeat(t, 3, func(t *testing.T, _ *rand.Rand) {
		result := ranktest.Run(t, ranktest.Spec{Ranks: 2 * teams, Spares: spares}, func(r *ranktest.Rank) {
			c := r.World
			if !r.Job.Replacement() {
				team, err := c.Split(r.Ctx, r.Rank/2, 0)
				r.Must(err)
				r.Must(c.Barrier(r.Ctx))
				c = team
			}
			// Each team grows by two at a time, until every spare has said that it has joined one.
			for {
				done := uint64(1)
				for spare := range spares {
					if !r.HasNote(fmt.Sprint("joined-", 2*teams+spare)) {
						done = 0
					}
				}
				done, err := c.Agree(r.Ctx, done)
				if r.Must(err); done == 1 {
					break
				}
				c, err = c.Grow(r.Ctx, 2)
				r.Must(err)
			}
			if numbers := launchedAs(r, c); c.Rank() == 0 {
				r.Note(fmt.Sprint("team-", r.Rank/2), strings.Trim(fmt.Sprint(numbers), "[]"))
			}
		})
		var all []string
		for team := range teams {
			all = append(all, strings.Fields(result.Note(fmt.Sprint("team-", team)))...)
		}
		if slices.Sort(all); len(all) != 2*teams+spares || len(slices.Compact(all)) != 2*teams+spares {
			t.Errorf("the teams hold %v", all)
		}
	})
}

// Close spans communicators: ranks that have never met the spare wait for it.
func TestCloseWaitsForASpareOfAnotherCommunicator(t *testing.T) {
	t.Parallel()
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 3, Spares: 2, Lost: []int{2}}, func(r *ranktest.Rank) {
		if r.Job.Replacement() {
			r.AwaitFailed(0)
			r.Note("spare closes", "")
			return
		}
		alone, err := r.World.Split(r.Ctx, r.Rank, 0)
		r.Must(err)
		if _, _ = r.World.Agree(r.Ctx, 0); r.Rank == 2 {
			r.AwaitNote("closing")
			grown, err := alone.Grow(r.Ctx, 1)
			for ; err == nil && grown.Size() == 1; grown, err = grown.Grow(r.Ctx, 1) {
			}
			r.Must(err)
			r.Die()
		}
		r.Note("closing", "")
		if r.Must(r.Job.Close(r.Ctx)); !r.HasNote("spare closes") {
			r.Fatal("Close returned while the spare was at work")
		}
	})
}

func TestSparesEndWithTheLastRank(t *testing.T) {
	t.Parallel()
	spec := ranktest.Spec{Ranks: 2, Spares: 1, Respawns: 5, Lost: []int{0, 1}, ExitCode: 128 + int(syscall.SIGKILL)}
	ranktest.Run(t, spec, func(r *ranktest.Rank) { r.Die() })
}

func TestAnAbandonedReplaceTakesNoSpare(t *testing.T) {
	t.Parallel()
	spec := ranktest.Spec{Ranks: 3, Respawns: 1, SparesAwait: "abandoned", Lost: []int{2}}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		c := r.World
		if r.Rank == 2 {
			r.Die()
		} else if !r.Job.Replacement() {
			r.AwaitFailed(2)
			brief, cancel := context.WithTimeout(r.Ctx, 20*time.Millisecond)
			defer cancel()
			_, err := c.Replace(brief, time.Hour)
			r.Want(err, context.DeadlineExceeded)
			c, err = c.Shrink(r.Ctx)
			r.Must(err)
			for r.Note("abandoned", ""); c.Size() < 3; r.Must(err) {
				time.Sleep(10 * time.Millisecond) // gives the abandoned call the first chance
				c, err = c.Grow(r.Ctx, 1)
			}
		}
		if got := launchedAs(r, c); !slices.Equal(got, []int{0, 1, 3}) {
			r.Fatalf("the ranks are %v", got)
		}
	})
}

func TestCloseAfterRunGaveUpWaitingForASpare(t *testing.T) {
	t.Parallel()
	spec := ranktest.Spec{Ranks: 2, Respawns: 1, SparesAwait: "closed", Lost: []int{1}}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		ctx, cancel := context.WithCancel(r.Ctx)
		defer cancel()
		_, err := resilient.Run(ctx, r.World, resilient.Config{ReplaceWait: time.Hour}, func(ctx context.Context, _ *resilient.Epoch) error {
			if r.Rank == 1 {
				r.AwaitNote("working")
				r.Die()
			}
			r.Note("working", "")
			<-ctx.Done()
			time.AfterFunc(100*time.Millisecond, cancel)
			return ctx.Err()
		})
		r.Want(err, context.Canceled)
		r.Must(r.Job.Close(r.Ctx))
		r.Note("closed", "")
	})
}
