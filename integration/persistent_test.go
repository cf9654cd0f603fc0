package integration

import (
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// A persistentRing passes n ints to the next rank of a communicator in each step.
type persistentRing struct {
	*player
	previous int
	out, in  []int
	halves   []*ft.Persistent
	requests []ft.Request
}

func newPersistentRing(p *player, c *ft.Comm, n int) *persistentRing {
	previous, next := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
	r := &persistentRing{player: p, previous: p.members(c)[previous], out: make([]int, n), in: make([]int, n)}
	r.halves = []*ft.Persistent{c.RecvInit(ft.Slice(r.in), previous, 0), c.SendInit(ft.Slice(r.out), next, 0)}
	return r
}

func (r *persistentRing) exchange() error {
	r.requests = ft.StartAll(r.requests[:0], r.halves...)
	return ft.WaitAll(r.Ctx, r.requests...)
}

func (r *persistentRing) step(step int) error {
	copy(r.out, ramp(10*step+r.me, len(r.out)))
	err := r.exchange()
	if err == nil {
		r.sameInts("the message", r.in, ramp(10*step+r.previous, len(r.in)))
	}
	return err
}

func TestAPersistentRingIsRebuiltAfterAKill(t *testing.T) {
	const steps, victim = 10, 2
	for name, n := range map[string]int{"eager": eagerInts, "bulk": bulkInts} {
		t.Run(name, func(t *testing.T) {
			play(t, cast(4, victim), func(p *player) {
				ring := newPersistentRing(p, p.w, n)
				for step := range steps {
					p.Must(ring.step(step))
				}
				if p.meet("halfway"); p.me == victim {
					p.Must(ring.step(steps))
					copy(ring.out, ramp(10*(steps+1)+p.me, n))
					ft.StartAll(nil, ring.halves...)
					p.Die()
				}
				var err error
				for step := steps; err == nil; step++ {
					err = ring.step(step)
				}
				p.equal("recoverable", ft.Recoverable(err), true)
				p.Must(p.w.Revoke())
				for _, half := range ring.halves {
					p.Want(p.wait(half.Start()), ft.ErrRevoked)
				}

				p.AwaitFailed(victim)
				ring = newPersistentRing(p, p.shrink(p.w), n)
				for step := range steps {
					p.Must(ring.step(step))
				}
			})
		})
	}
}

func TestPersistentRequestsAfterAPeerFails(t *testing.T) {
	play(t, cast(3, 1), func(p *player) {
		got := guard
		wild := p.w.RecvInit(ft.Value(&got), ft.AnySource, 1)
		toDead := []*ft.Persistent{p.w.RecvInit(ft.Value(new(int)), 1, 0), p.w.SsendInit(ft.Value(new(int)), 1, 0)}
		pending, requests := wild.Start(), ft.StartAll(nil, toDead...)
		p.say("posted")
		for i, r := range requests {
			p.fails(p.wait(r), ft.ErrProcFailed, 1)
			p.fails(p.wait(toDead[i].Start()), ft.ErrProcFailed, 1)
		}
		p.fails(p.wait(p.w.SendInit(ft.Value(new(int)), 1, 0).Start()), ft.ErrProcFailed, 1)

		p.fails(p.wait(pending), ft.ErrProcFailedPending, 1)
		p.Want(p.wait(wild.Start()), ft.ErrInvalid)
		p.w.AckFailed(1)
		p.say("send")
		p.Must(p.wait(pending))
		p.equal("the first message", got, 1)
		p.Must(p.wait(wild.Start()))
		p.equal("the second message", got, 2)
	}, diesOn("posted"), func(p *player) {
		p.hear("send")
		p.put(p.w, 1, 0, 1)
		p.put(p.w, 2, 0, 1)
	})
}

func TestAPersistentSsendWaitsForItsReceiveAndOutlastsFree(t *testing.T) {
	play(t, cast(2), func(p *player) {
		c, v := p.dup(), 5
		send := c.SsendInit(ft.Value(&v), 1, 0)
		r := send.Start()
		p.hear("arrived")
		p.active(r)
		p.Must(c.Free())
		p.say("freed")
		p.Must(p.wait(r))
		p.Want(p.wait(send.Start()), ft.ErrInvalid)
	}, func(p *player) {
		c := p.dup()
		p.Must(errorOf(c.Probe(p.Ctx, 0, 0)))
		p.say("arrived")
		p.hear("freed")
		p.get(c, 5, 0, 0)
	})
}

func TestStartingAllocatesNothing(t *testing.T) {
	play(t, cast(2), func(p *player) {
		ring := newPersistentRing(p, p.w, eagerInts)
		p.Must(ring.step(0))
		var err error
		allocations := ranktest.AllocationsPerRun(2000, func() {
			if err == nil {
				err = ring.exchange()
			}
		})
		p.Must(err)
		p.equal("allocations in an exchange", allocations, 0)
	})
}
