package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// copies describes n more of this process.
func (p *player) copies(n int, env ...string) ft.Command {
	self, err := os.Executable()
	p.Must(err)
	return ft.Command{Count: n, Program: self, Args: os.Args[1:], Env: env}
}

func (p *player) awaitExit(rank int) {
	p.Eventually("a process to end", func() bool { return syscall.Kill(p.PID(rank), 0) != nil })
}

func (p *player) mergedWorks(inter *ft.Comm, high bool, rank, size int) {
	p.Helper()
	all, sum := p.made(inter.Merge(p.Ctx, high)), 1
	p.Must(all.Allreduce(p.Ctx, ft.Value(&sum), ft.Value(&sum), ft.Sum))
	p.sameInts("the rank and size", []int{all.Rank(), sum}, []int{rank, size})
}

func TestSpawnAdmitsItsOwnChildrenInOrder(t *testing.T) {
	parent := func(p *player) {
		second := p.copies(2, "BROOD=second")
		second.Dir = "/"
		inter := p.made(p.w.Spawn(p.Ctx, 1, p.copies(1, "BROOD=first"), second))
		first, size := inter.Remote()
		p.sameInts("the remote group", []int{first, size}, []int{2, 3})
		p.mergedWorks(inter, false, p.me, 5)
	}
	// The spare, which is process 2, must be left waiting.
	play(t, ranktest.Spec{Ranks: 2, Spares: 1}, func(p *player) {
		if p.Job.Parent() == nil {
			parent(p)
			return
		}
		p.sameInts("the place in World", []int{p.w.Rank(), p.w.Size()}, []int{p.me - 3, 3})
		dir, err := os.Getwd()
		p.Must(err)
		p.equal("being of the second command", []bool{os.Getenv("BROOD") == "second", dir == "/"}, []bool{p.me > 3, p.me > 3})
		p.Must(p.w.Barrier(p.Ctx))
		p.mergedWorks(p.Job.Parent(), true, p.me-1, 5)
	})
}

// A laggard hears late of each spare, as over a slow watch on etcd.
type (
	laggard         struct{ *detector.Detector }
	laggardObserver struct{ roster.Observer }
)

func (l laggard) Observe(o roster.Observer) { l.Detector.Observe(laggardObserver{o}) }

func (l laggardObserver) Arrived(s roster.Spare) {
	time.Sleep(300 * time.Millisecond)
	l.Observer.Arrived(s)
}

func TestSpawnWaitsForAClaimerThatHasNotHeardOfTheChildren(t *testing.T) {
	t.Parallel()
	spec := cast(2)
	spec.Options = func(rank int) []ft.Option {
		return []ft.Option{func(cfg *comm.Config) error {
			if rank == 0 {
				cfg.Hooks.Enrol = func(ctx context.Context, c detector.Config) (comm.Membership, error) {
					d, err := detector.Join(ctx, c)
					return laggard{d}, err
				}
			}
			return nil
		}}
	}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		p, inter := newPlayer(r), r.Job.Parent()
		if inter == nil {
			inter = p.made(p.w.Spawn(p.Ctx, 1, p.copies(1)))
		}
		p.mergedWorks(inter, p.me == 2, p.me, 3)
	})
}

func TestAFailedSpawnFailsEverywhereAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	ranktest.Run(t, cast(2), func(r *ranktest.Rank) {
		p := newPlayer(r)
		p.equal("the parent", p.Job.Parent(), (*ft.Comm)(nil))
		p.Want(errorOf(p.w.Spawn(p.Ctx, 2, p.copies(1))), ft.ErrInvalid)
		lost := p.copies(1)
		lost.Dir = "/no/such/place"
		for _, commands := range [][]ft.Command{nil, {p.copies(-1)}, {lost}, {p.copies(1), {Count: 1, Program: "no-such-program"}}} {
			p.Want(errorOf(p.w.Spawn(p.Ctx, 0, commands...)), ft.ErrSpawn)
		}
		p.Want(errorOf(p.w.Spawn(p.Ctx, 0, p.copies(1), ft.Command{Count: 1, Program: "true"})), ft.ErrSpawn)
		p.awaitExit(2)
		p.works(p.w, 0, 1)
	})
}

func TestSpawnSurvivesTheDeathOfItsRoot(t *testing.T) {
	t.Parallel()
	ranktest.Run(t, cast(3, 0), func(r *ranktest.Rank) {
		p := newPlayer(r)
		if p.Job.Parent() != nil {
			p.Die()
		}
		killer := ft.Command{Count: 1, Program: "sh", Args: []string{"-c", "kill -9 " + strconv.Itoa(p.PID(0)) + "; exec sleep 600"}}
		if err := errorOf(p.w.Spawn(p.Ctx, 0, killer)); !ft.Recoverable(err) {
			p.Fatalf("got %v", err)
		}
		left := p.shrink(p.w)
		inter := p.made(left.Spawn(p.Ctx, 0, p.copies(1)))
		p.fails(p.tryGet(inter, 2, 0), ft.ErrProcFailed, 2)
	})
}

func TestWithoutALauncherSpawnTakesWaitingSpares(t *testing.T) {
	t.Parallel()
	s := newSite(t, "shm")
	alone, err := ft.Init(s.ctx)
	if err == nil {
		_, err = alone.World().Spawn(s.ctx, 0, ft.Command{Count: 1, Program: "true"})
		_ = alone.Close(s.ctx)
	}
	if err == nil || !strings.Contains(err.Error(), "no launcher") {
		t.Errorf("a process that runs alone got %v", err)
	}
	var ranks sync.WaitGroup
	for rank := range 2 {
		ranks.Go(func() {
			if err := spawnFromPool(s, rank); err != nil {
				t.Errorf("process %d: %v", rank, err)
			}
		})
	}
	ranks.Wait()
}

// spawnFromPool is the one rank of a job, or its spare.
func spawnFromPool(s *site, rank int) error {
	job, err := s.init(s.ctx, rank, 1)
	if err != nil {
		return err
	}
	defer job.Leave(s.ctx)
	inter := job.Parent()
	if rank == 0 {
		if _, err := job.World().Spawn(s.ctx, 0, ft.Command{Count: 2}); !errors.Is(err, ft.ErrSpawn) || !errors.Is(err, ft.ErrNoSpare) {
			return fmt.Errorf("with too few spares: %w", err)
		}
		for inter == nil { // until the spare has arrived
			if inter, err = job.World().Spawn(s.ctx, 0, ft.Command{Count: 1}); err != nil && !errors.Is(err, ft.ErrNoSpare) {
				return err
			}
		}
	}
	if _, err := inter.Merge(s.ctx, false); err != nil {
		return err
	}
	return job.Close(s.ctx)
}
