package comm_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/pml"
)

// half returns the even or the odd ranks, as this one is.
func (r rank) half() ft.Group {
	var ranks []int
	for rank := r.me % 2; rank < r.world.Size(); rank += 2 {
		ranks = append(ranks, rank)
	}
	return r.group(ranks...)
}

// connect joins the even and the odd ranks, through ranks 2 and 1.
func (r rank) connect(local, peer *ft.Comm) (*ft.Comm, error) {
	return local.Connect(r.ctx, 1-r.me%2, peer, 1+r.me%2, 7)
}

func (r rank) inter() *ft.Comm {
	return must(r.connect(must(r.world.Create(r.ctx, r.half(), 0)), r.world))
}

func remote(c *ft.Comm) []int {
	first, size := c.Remote()
	return []int{first, size}
}

func TestIntercommunicatorsAndWhatIsMadeOfThem(t *testing.T) {
	chaos.Run(t, 5, body(func(r rank) {
		c, odd := r.inter(), r.me%2
		for _, c := range []*ft.Comm{c, must(c.Dup(r.ctx)), must(c.Idup().Wait(r.ctx)), must(c.Shrink(r.ctx)), r.inter()} {
			r.works(c, 0, 2, 4, 1, 3)
			same("the remote group", remote(c), [][]int{{3, 2}, {0, 3}}[odd])
		}
		same("the flags", must(c.Agree(r.ctx, ^uint64(1<<r.me|1<<(63-odd)))), []uint64{^uint64(0b1010 | 1<<62), ^uint64(0b10101 | 1<<63)}[odd])

		if part := must(c.Split(r.ctx, r.me/4, -r.me)); r.me == 4 {
			same("the part of one group alone", part == nil, true)
		} else {
			r.works(part, 2, 0, 3, 1)
			same("the part's remote group", remote(part), []int{2 - 2*odd, 2})
		}
		merged := must(c.Merge(r.ctx, odd == 0))
		r.works(merged, 1, 3, 0, 2, 4)
		same("the remote group after Merge", remote(merged), []int{0, 0})
		r.works(must(c.Merge(r.ctx, true)), 0, 2, 4, 1, 3)

		if check(r.world.Barrier(r.ctx)); r.me == 3 {
			check(c.Revoke())
		}
		fails(errorOf(c.Recv(r.ctx, ft.Buffer{}, ft.AnySource, 0)), ft.ErrRevoked)
		fails(errorOf(merged.Merge(r.ctx, true)), ft.ErrInvalid)
	}))
}

// divided returns the world as an intercommunicator after a death, when no collective could make one.
func (r rank) divided(boundary int) *ft.Comm {
	fails(r.world.Barrier(r.ctx), ft.ErrProcFailed)
	var c *comm.Comm
	r.inside(func(*comm.Table) {
		fork := bridge.Comm(r.world).Fork(0, "", 1)
		check(fork.Wait(r.ctx))
		c = comm.DivideHere(fork.Comm(), boundary)
	})
	return bridge.Public(c).(*ft.Comm)
}

func TestOnlyARemoteFailureDisturbsAWildcard(t *testing.T) {
	chaos.Run(t, 4, body(func(r rank) {
		c := r.divided(2)
		same("the failed ranks", c.Failed(), []int{1})
		switch r.me {
		case 0:
			request := c.Irecv(ft.Buffer{}, ft.AnySource, 0)
			_, _, err := request.Test()
			check(err)
			check(c.Send(r.ctx, ft.Buffer{}, 2, 1))
			same("the source", must(request.Wait(r.ctx)).Source, 2)
		case 2:
			fails(errorOf(c.Recv(r.ctx, ft.Buffer{}, ft.AnySource, 0)), ft.ErrProcFailed)
			c.AckFailed(1)
			must(c.Recv(r.ctx, ft.Buffer{}, ft.AnySource, 1))
			check(c.Send(r.ctx, ft.Buffer{}, 0, 0))
		}
		fails(errorOf(c.Agree(r.ctx, 0)), ft.ErrProcFailed)
		shrunk := must(c.Shrink(r.ctx))
		r.works(shrunk, 0, 2, 3)
		same("the remote group", remote(shrunk), [][]int{{1, 2}, {0, 1}}[r.me/2])
	}), chaos.Kill(1, 0))
}

func TestShrinkGivesNothingWhenAGroupIsDead(t *testing.T) {
	chaos.Run(t, 3, body(func(r rank) {
		same("nothing", must(r.divided(1).Shrink(r.ctx)) == nil, true)
	}), chaos.Kill(0, 0))
}

func TestBadArgumentsOfConnectHangNobody(t *testing.T) {
	chaos.Run(t, 4, body(func(r rank) {
		fails(errorOf(r.world.Connect(r.ctx, 0, r.world, 0, 0)), ft.ErrInvalid)
		local := must(r.world.Split(r.ctx, r.me%2, 0))
		// The leaders' letters must stay in step for the next call with the tag.
		spoilt := must(local.Dup(r.ctx))
		if check(r.world.Barrier(r.ctx)); r.me%2 == 1 {
			check(spoilt.Revoke())
		}
		fails(errorOf(r.connect(spoilt, r.world)), ft.ErrRevoked)
		c := must(r.connect(local, r.world))
		r.works(c, 0, 2, 1, 3)

		check(r.world.Barrier(r.ctx))
		fails(errorOf(c.Connect(r.ctx, 0, r.world, 0, 0)), ft.ErrInvalid)
		if err := errorOf(local.Connect(r.ctx, 0, nil, 0, 0)); local.Rank() == 0 {
			fails(err, ft.ErrInvalid)
		} else {
			fails(err, ft.ErrRevoked)
		}
		check(r.world.Barrier(r.ctx))
	}))
}

// laggard is a member that hears of rank 3's arrival only after it has asked.
type laggard struct {
	comm.Host
	engine       *pml.Engine
	asked, heard bool
}

func (l *laggard) Knows(member int) bool {
	if !l.asked {
		l.asked = true
		go func() {
			l.engine.Lock()
			defer l.engine.Unlock()
			l.heard = true
			l.engine.Fire(l.Arrivals())
		}()
	}
	return member < 3 || l.heard
}

func (l *laggard) Place(member int) mesh.Place {
	same("the member is known", member < 3 || l.heard, true)
	return l.Host.Place(member)
}

func TestConnectWaitsToHearOfANewMember(t *testing.T) {
	chaos.Run(t, 4, body(func(r rank) {
		if world := bridge.Comm(r.world); r.me == 0 {
			r.inside(func(t *comm.Table) { t.SetHost(&laggard{Host: world.Host(), engine: world.Engine()}) })
		}
		r.works(r.inter(), 0, 2, 1, 3)
	}))
}

func TestNoDeathHangsAConnect(t *testing.T) {
	t.Parallel()
	chaos.Explore(t, 4, body(func(r rank) {
		var c *comm.Comm
		var err error
		members := []int{r.me % 2, r.me%2 + 2}
		r.inside(func(t *comm.Table) { c, err = t.ConnectGroups(members, 1-r.me%2, 1+r.me%2, "tag") })
		r.use(bridge.Public(c).(*ft.Comm), err)
	}), chaos.Protect(3))
}

func TestNoRevokeHangsACreation(t *testing.T) {
	t.Parallel()
	chaos.Run(t, 4, body(func(r rank) {
		for round := range 120 {
			local, peer := must(r.world.Split(r.ctx, r.me%2, 0)), must(r.world.Dup(r.ctx))
			var spoiler sync.WaitGroup
			if round%4 == r.me {
				spoiler.Go(func() {
					for range round / 4 {
						runtime.Gosched()
					}
					_ = []*ft.Comm{local, peer, peer}[round%3].Revoke() // it is not freed until this has ended
				})
			}
			if round%3 == 2 {
				r.use(peer.Create(r.ctx, r.group(3, 1, 0, 2), 0))
			} else {
				r.use(r.connect(local, peer))
			}
			spoiler.Wait()
			check(local.Free())
			check(peer.Free())
		}
	}))
}

func TestFreedCommunicatorsLeaveNothing(t *testing.T) {
	chaos.Run(t, 4, body(func(r rank) {
		for tag := range 20 {
			local := must(r.world.Create(r.ctx, r.half(), tag))
			inter := must(r.connect(local, r.world))
			for _, c := range []*ft.Comm{must(inter.Idup().Wait(r.ctx)), must(inter.Merge(r.ctx, false)), r.job.Self(), inter, local} {
				check(c.Free())
			}
		}
		for left := 1; left > 0; {
			var own int
			r.inside(func(t *comm.Table) { own = t.Kept() - 1 })
			check(r.world.Allreduce(r.ctx, ft.Value(&own), ft.Value(&left), ft.Max))
		}
	}))
}
