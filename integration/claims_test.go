package integration

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/transport"
)

// A claimant is a rank's detector and links, with the hooks that stage a claim.
type claimant struct {
	comm.Membership
	sawSpare, mute atomic.Bool
	// around is called in place of the first claim that takes a spare.
	around atomic.Pointer[func(write func())]
}

func (c *claimant) spec(ranks int) ranktest.Spec {
	option := func(cfg *comm.Config) error {
		cfg.Hooks.Wrap = func(t transport.Transport) transport.Transport { return mutable{t, &c.mute} }
		cfg.Hooks.Enrol = func(ctx context.Context, cfg detector.Config) (_ comm.Membership, err error) {
			c.Membership, err = detector.Join(ctx, cfg)
			return c, err
		}
		return nil
	}
	return ranktest.Spec{Ranks: ranks, Spares: 1, Transport: "tcp", Options: func(int) []ft.Option { return []ft.Option{option} }}
}

func (c *claimant) Observe(o roster.Observer) { c.Membership.Observe(spareSpotter{o, &c.sawSpare}) }

func (c *claimant) Claim(ctx context.Context, claim roster.Claim, known int) (err error) {
	write := func() { err = c.Membership.Claim(ctx, claim, known) }
	if around := c.around.Load(); around != nil && len(claim.Spares) > 0 {
		c.around.Store(nil)
		(*around)(write)
	} else {
		write()
	}
	return err
}

type spareSpotter struct {
	roster.Observer
	saw *atomic.Bool
}

func (s spareSpotter) Arrived(spare roster.Spare) {
	s.Observer.Arrived(spare)
	s.saw.Store(true)
}

// mutable makes links that, once muted, keep what they are given, as a full queue would.
type mutable struct {
	transport.Transport
	mute *atomic.Bool
}

type mutableLink struct {
	transport.Link
	mute *atomic.Bool
}

func (t mutable) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	link, err := t.Transport.Open(conn, dialed)
	return mutableLink{link, t.mute}, err
}

func (l mutableLink) Send(head, payload []byte) bool {
	return l.mute.Load() || l.Link.Send(head, payload)
}

// growTo has the ranks, and the spare from its admission on, grow until they are so many.
func growTo(p *player, c *ft.Comm, want ...int) {
	for {
		if c.Size() == 1 || c.Revoked() {
			p.Fatalf("is apart from the other ranks, in a communicator of %d", c.Size())
		}
		_, err := c.Agree(p.Ctx, 0)
		if p.mayFail(err) && c.Size() == len(want) {
			p.sameInts("the ranks", launchedAs(p.Rank, c), want)
			return
		}
		c = p.made(c.Grow(p.Ctx, 1))
	}
}

// Only the root has seen the spare, so the survivors decide afresh that there is nobody to claim.
func TestTheRootClaimsASpareAndDiesWithItsDecision(t *testing.T) {
	for _, sequel := range []string{"Grow", "Close"} {
		t.Run(sequel, func(t *testing.T) {
			if !ranktest.InRank() {
				t.Parallel()
			}
			var c claimant
			spec := c.spec(3)
			spec.SparesAwait, spec.Lost = "entered", []int{0}
			ranktest.Run(t, spec, func(r *ranktest.Rank) {
				p := newPlayer(r)
				if p.Job.Replacement() {
					growTo(p, p.w, 1, 2, 3)
					return
				}
				p.linkAll()
				if p.meet("linked", 0, 1, 2); p.me == 0 {
					p.say("entered")
					p.Eventually("the spare", c.sawSpare.Load)
					c.mute.Store(true)
					c.around.Store(new(func(write func()) {
						write()
						killSelf()
					}))
					p.Fatal(p.w.Grow(p.Ctx, 1))
				}
				// A survivor that was slow enough to see the spare has obeyed the claim.
				if grown := p.made(p.w.Grow(p.Ctx, 1)); sequel == "Grow" || grown.Size() > 2 {
					growTo(p, grown, 1, 2, 3)
				}
			})
		})
	}
}

func TestRanksGiveUpWhileTheirClaimIsBeingWritten(t *testing.T) {
	for _, quitters := range []int{2, 1} {
		t.Run(fmt.Sprint(quitters), func(t *testing.T) {
			if !ranktest.InRank() {
				t.Parallel()
			}
			var c claimant
			ranktest.Run(t, c.spec(2), func(r *ranktest.Rank) {
				p := newPlayer(r)
				if p.Job.Replacement() {
					growTo(p, p.w, 0, 1, 2)
					return
				}
				p.Eventually("the spare", c.sawSpare.Load)
				c.around.Store(new(func(write func()) {
					p.say("claiming")
					for rank := range quitters {
						p.hear(fmt.Sprint("gave up ", rank))
					}
					write()
				}))
				ctx, cancel := context.WithCancel(p.Ctx)
				defer cancel()
				grow := p.aside(func() error { return errorOf(p.w.Grow(ctx, 1)) })
				if p.hear("claiming"); p.me < quitters {
					cancel()
					p.Want(grow(), context.Canceled)
					p.say(fmt.Sprint("gave up ", p.me))
				} else {
					p.Must(grow())
				}
				growTo(p, p.shrink(p.w), 0, 1, 2)
			})
		})
	}
}
