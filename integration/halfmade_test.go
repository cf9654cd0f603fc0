package integration

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// The ranks that lack the new communicator are in the parent's Shrink, and wait there for those that have it.
func TestAnAgreementOnAHalfMadeCommunicatorEnds(t *testing.T) {
	agreeOn := func(p *player, c *ft.Comm, err error) error {
		if err == nil {
			_, err = c.Agree(p.Ctx, 1)
			p.Must(err)
			p.Must(c.Free())
		}
		return err
	}
	// Agreements outlast a revoke, so in those it is a context that ends at one rank.
	for name, makeAndUse := range map[string]func(p *player, ctx context.Context, parent *ft.Comm) error{
		"Dup": func(p *player, _ context.Context, parent *ft.Comm) error {
			c, err := parent.Dup(p.Ctx)
			return agreeOn(p, c, err)
		},
		"Split": func(p *player, _ context.Context, parent *ft.Comm) error {
			c, err := parent.Split(p.Ctx, 0, -p.me)
			return agreeOn(p, c, err)
		},
		"Shrink": func(p *player, ctx context.Context, parent *ft.Comm) error {
			c, err := parent.Shrink(ctx)
			return agreeOn(p, c, err)
		},
		"Grow": func(p *player, ctx context.Context, parent *ft.Comm) error {
			c, err := parent.Grow(ctx, 1)
			return agreeOn(p, c, err)
		},
		"NewWindow": func(p *player, _ context.Context, parent *ft.Comm) error {
			w, err := parent.NewWindow(p.Ctx, ft.Slice(make([]int, 1)))
			if err == nil {
				_ = w.Fence(p.Ctx) // the error of a call that never ended would fail the Shrink too
				_ = w.Free(p.Ctx)
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, cast(3), func(p *player) {
				random, parent := rand.New(rand.NewPCG(ranktest.Seed, 0)), p.w
				for range 200 {
					ctx, cancel := context.WithCancel(p.Ctx)
					var spoiler sync.WaitGroup
					if spoils, delay := random.IntN(3), time.Duration(random.IntN(100))*time.Microsecond; spoils == p.me {
						spoiler.Go(func() {
							for began := time.Now(); time.Since(began) < delay; { // a sleep would be too long
							}
							cancel()
							_ = parent.Revoke()
						})
					}
					if err := makeAndUse(p, ctx, parent); err != nil && ctx.Err() == nil {
						p.Want(err, ft.ErrRevoked)
					}
					spoiler.Wait()
					cancel()
					next := p.shrink(parent)
					p.equal("the size", next.Size(), 3)
					p.Must(parent.Free())
					parent = next
				}
			})
		})
	}
}

// Rank 1 alone lacks the copy, as in the test of C10. Nobody sends to it.
func TestAWaitForARankThatLacksTheCommunicatorEnds(t *testing.T) {
	for name, wait := range map[string]func(p *player, c *ft.Comm) error{
		"Recv":  func(p *player, c *ft.Comm) error { return p.tryGet(c, 1, 0) },
		"Probe": func(p *player, c *ft.Comm) error { return errorOf(c.Probe(p.Ctx, 1, 0)) },
		"Test": func(p *player, c *ft.Comm) error {
			return errorOf(p.testUntilOver(c.Irecv(ft.Buffer{}, 1, 0)))
		},
		"wildcard": func(p *player, c *ft.Comm) error {
			err := p.tryGet(c, ft.AnySource, 0)
			if c.AckFailed(1); !c.Revoked() {
				err = p.tryGet(c, ft.AnySource, 0)
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			if !ranktest.InRank() {
				t.Parallel()
			}
			ranktest.Run(t, ranktest.Spec{Ranks: 4, Lost: []int{3}, Cores: math.MaxInt}, func(r *ranktest.Rank) {
				p := newPlayer(r)
				switch p.linkAll(); p.me {
				case 3:
					dup := p.aside(func() error { return errorOf(p.w.Dup(p.Ctx)) })
					p.awaitQueue("posted", 2)
					p.say("entered")
					p.Fatal(dup())
				case 1:
					p.hear("entered")
					p.freeze(3)
					p.say("frozen")
					p.Want(errorOf(p.w.Dup(p.Ctx)), ft.ErrProcFailed)
				default:
					p.hear("frozen")
					c := p.dup()
					if p.meet("made", 0, 2); p.me == 2 {
						waited := p.aside(func() error { return wait(p, c) })
						p.Signal(3, syscall.SIGKILL)
						p.Want(waited(), ft.ErrRevoked)
						p.say("ended")
					}
				}
				p.hear("ended")
			})
		})
	}
}
