package comm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// rank is one rank of a job in this process. Its helpers panic, which fails the run.
type rank struct {
	ctx   context.Context
	job   *ft.Job
	world *ft.Comm
	me    int
}

func body(play func(r rank)) func(context.Context, *ft.Job) error {
	return func(ctx context.Context, job *ft.Job) (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("%v", p)
			}
		}()
		r := rank{ctx, job, job.World(), job.World().Rank()}
		play(r)
		r.inside(func(t *comm.Table) { check(t.Check()) })
		return nil
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func same(what string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		panic(fmt.Sprintf("%s: got %v, want %v", what, got, want))
	}
}

func fails(err, class error) {
	if !errors.Is(err, class) {
		panic(fmt.Sprintf("got %v, want %v", err, class))
	}
}

func (r rank) inside(act func(*comm.Table)) {
	c := bridge.Comm(r.world)
	c.Engine().Lock()
	defer c.Engine().Unlock()
	act(c.Table())
}

func (r rank) group(ranks ...int) ft.Group { return must(r.world.Group().Pick(ranks...)) }

// works checks that a communicator has these ranks of the world, and carries a collective.
func (r rank) works(c *ft.Comm, ranks ...int) {
	same("the group", c.Group().RanksIn(r.world.Group()), ranks)
	got := make([]int, c.Size())
	check(c.Allgather(r.ctx, ft.Value(&r.me), ft.Slice(got)))
	same("the gathered ranks", got, ranks)
}

// use waits on every other rank of a communicator that may be half made, and then goes through the world's Shrink,
// where the ranks that lack it are waiting.
func (r rank) use(c *ft.Comm, err error) {
	if err == nil && c != nil {
		for peer := range c.Size() {
			if err == nil || errors.Is(err, ft.ErrProcFailed) {
				_, err = c.Sendrecv(r.ctx, ft.Buffer{}, (c.Rank()+peer)%c.Size(), 0, ft.Buffer{}, (c.Rank()+c.Size()-peer)%c.Size(), 0)
			}
		}
		if _, agreed := c.Agree(r.ctx, 1); !ft.Recoverable(agreed) {
			check(agreed)
		}
		check(c.Free())
	}
	if !ft.Recoverable(err) {
		check(err)
	}
	must(r.world.Shrink(r.ctx))
}

func TestGroupsAreOrderedSets(t *testing.T) {
	chaos.Run(t, 4, body(func(r rank) {
		all, a, b := r.world.Group(), r.group(3, 1, 0), r.group(2, 0, 3)
		same("the union", a.Union(b).RanksIn(all), []int{3, 1, 0, 2})
		same("the intersection", a.Intersection(b).RanksIn(all), []int{3, 0})
		same("the difference", a.Difference(b).RanksIn(all), []int{1})
		same("the translation", a.RanksIn(b), []int{2, -1, 1})
		same("the empty group", ft.Group{}.Union(ft.Group{}).Size(), 0)
		for _, ranks := range [][]int{{3}, {-1}, {1, 1}} {
			fails(errorOf(a.Pick(ranks...)), ft.ErrInvalid)
		}
	}))
}

func TestSelfCommunicatorsAreSeparate(t *testing.T) {
	chaos.Run(t, 2, body(func(r rank) {
		one, other := r.job.Self(), r.job.Self()
		check(one.Revoke())
		r.works(other, r.me)
		r.works(must(other.Dup(r.ctx)), r.me)
		inter := must(other.Connect(r.ctx, 0, r.world, 1-r.me, 0))
		r.works(inter, 0, 1)
	}))
}

func TestOnlyItsMembersCreateASubgroup(t *testing.T) {
	chaos.Run(t, 5, body(func(r rank) {
		var calls sync.WaitGroup
		made := make([]*ft.Comm, 4)
		groups := [][]int{{4, 0, 2}, {4, 0, 2}, {1, 2}, {3}}
		for tag, ranks := range groups {
			if slices.Contains(ranks, r.me) {
				calls.Go(func() { made[tag], _ = r.world.Create(r.ctx, r.group(ranks...), tag) })
			}
		}
		calls.Wait()
		for tag, ranks := range groups {
			if slices.Contains(ranks, r.me) {
				r.works(made[tag], ranks...)
				check(made[tag].Revoke())
				r.works(must(r.world.Create(r.ctx, r.group(ranks...), tag)), ranks...)
			}
		}
	}))
}

func TestCreateIgnoresFailuresOutsideTheGroup(t *testing.T) {
	chaos.Run(t, 3, body(func(r rank) {
		fails(r.world.Barrier(r.ctx), ft.ErrProcFailed)
		failed, _ := errors.AsType[*ft.Error](errorOf(r.world.Create(r.ctx, r.group(1, 2, 0), 0)))
		same("the failed ranks", failed.Failed, []int{1})
		r.works(must(r.world.Create(r.ctx, r.group(2, 0), 0)), 2, 0)
	}), chaos.Kill(1, 0))
}

func TestARankThatGivesUpACreateReleasesTheOthers(t *testing.T) {
	chaos.Run(t, 3, body(func(r rank) {
		outsider, impatient := must(r.world.Dup(r.ctx)), must(r.world.Dup(r.ctx))
		ended, cancel := context.WithCancel(r.ctx)
		cancel()
		switch r.me {
		case 0:
			fails(errorOf(outsider.Create(r.ctx, r.group(1, 2), 0)), ft.ErrInvalid)
			fails(errorOf(impatient.Create(ended, r.group(0, 1, 2), 0)), context.Canceled)
		case 1:
			fails(errorOf(outsider.Create(r.ctx, r.group(1, 2), 0)), ft.ErrRevoked)
			fails(errorOf(impatient.Create(r.ctx, r.group(0, 1, 2), 0)), ft.ErrRevoked)
		}
		check(r.world.Barrier(r.ctx))
	}))
}

func TestCreateDoesNotWaitForAMemberThatHasClosed(t *testing.T) {
	err := errors.New("it never returned")
	chaos.Run(new(quiet), 2, body(func(r rank) {
		if r.me == 0 {
			r.inside(func(t *comm.Table) { _, err = t.CreateFromGroup([]int{0, 1}, "") })
		}
	}))
	if !errors.Is(err, ft.ErrProcFailed) {
		t.Errorf("got %v", err)
	}
}

// quiet takes chaos's complaint about a rank that closes while it is needed.
type quiet struct{ testing.TB }

func (*quiet) Helper()               {}
func (*quiet) Errorf(string, ...any) {}

func TestNoDeathHangsTheCreationOfASubgroup(t *testing.T) {
	t.Parallel()
	chaos.Explore(t, 3, body(func(r rank) { r.use(r.world.Create(r.ctx, r.group(2, 0, 1), 0)) }))
}

func TestNoDeathHangsAnIdup(t *testing.T) {
	t.Parallel()
	chaos.Explore(t, 3, body(func(r rank) { r.use(r.world.Idup().Wait(r.ctx)) }), chaos.Protect(2))
}

func TestIdupsMatchInCallOrder(t *testing.T) {
	chaos.Run(t, 3, body(func(r rank) {
		first, second := r.world.Idup(), r.world.Idup()
		check(r.world.Barrier(r.ctx))
		<-second.Done()
		r.works(must(second.Wait(r.ctx)), 0, 1, 2)
		c := must(first.Wait(r.ctx))
		same("the same Comm each time", must(first.Wait(r.ctx)) == c, true)
		check(r.world.Barrier(r.ctx))
		check(c.Revoke())
		fails(errorOf(c.Idup().Wait(r.ctx)), ft.ErrRevoked)
	}))
}
