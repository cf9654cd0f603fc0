package random

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// process is one rank of a program. It runs rounds of work, each on several goroutines and ended by an agreement.
type process struct {
	*ranktest.Rank
	*program
	quarantine
	stalls stalls

	comm    *ft.Comm
	round   atomic.Int64
	history strings.Builder
}

func newProcess(r *ranktest.Rank, p *program) *process {
	return &process{Rank: r, program: p, comm: r.World}
}

// The flags of a round's agreement.
const (
	succeeded = 1 << iota
	faultsOver
)

func (p *process) run() {
	defer p.stalls.watch()()
	var inflicting sync.WaitGroup
	var over atomic.Bool
	if over.Store(p.Rank.Rank != p.nemesis); !over.Load() {
		inflicting.Go(func() {
			p.inflict(p.Rank, &p.round)
			over.Store(true)
		})
	}
	// The last round comes after all faults, so that it must succeed and every late write has had its chance.
	for last := false; !p.Failed(); p.round.Add(1) {
		round := int(p.round.Load())
		flags, err := p.play(round, last, over.Load())
		if errors.Is(err, ft.ErrFenced) {
			p.release(p.Rank, 0)
			return
		}
		p.Must(err)
		if p.release(p.Rank, 2); last {
			break
		}
		last = flags&faultsOver != 0 && round+1 >= p.rounds && p.comm.Size() == p.ranks-len(p.lost)
	}
	if p.Failed() {
		p.FailNow()
	}
	inflicting.Wait()
	p.release(p.Rank, 0)
	fmt.Fprintln(&p.history, "end:", p.members())
	p.Note(fmt.Sprint("history-", p.Rank.Rank), p.history.String())
}

func (p *process) members() []int {
	members := make([]int, p.comm.Size())
	for rank := range members {
		members[rank], _ = p.comm.Translate(rank, p.World)
	}
	return members
}

// play runs one round, and leaves a working communicator. Only a rough round, in which collectives are cut short
// and a rank may revoke, can fail without a death.
func (p *process) play(number int, last, over bool) (flags uint64, err error) {
	random := rand.New(rand.NewPCG(p.seed, uint64(number)))
	r := &round{process: p, rough: random.IntN(4) == 0 && !last}
	lanes, failure := r.work(random)
	if failure == nil {
		flags |= succeeded
	}
	if over {
		flags |= faultsOver
	}
	// Some ranks may lack a lane, and are by now in the agreement or the shrink that follows.
	for i, lane := range lanes {
		if _, _, err := p.agree(lane, fmt.Sprintf("round %d, lane %d", number, i), flags); err != nil {
			return 0, err
		}
		if err := lane.Free(); err != nil {
			return 0, err
		}
	}
	flags, died, err := p.agree(p.comm, fmt.Sprint("round ", number, " of ", p.members()), flags)
	switch {
	case err != nil:
		return 0, err
	case !r.rough && !died && failure != nil:
		return 0, fmt.Errorf("round %d failed for no reason: %w", number, failure)
	case !r.rough && !died:
		return flags, nil
	}
	shrunk, err := p.comm.Shrink(p.Ctx)
	if err == nil && p.comm != p.World {
		err = p.comm.Free()
	}
	if p.comm = shrunk; err == nil {
		fmt.Fprintf(&p.history, "shrink %d: %v\n", number, p.members())
	}
	return flags, err
}

// agree records an agreement, to which each rank adds a bit of its own.
func (p *process) agree(c *ft.Comm, event string, flags uint64) (agreed uint64, died bool, err error) {
	const firstRankBit = 8
	own := uint64(1) << (firstRankBit + p.Rank.Rank)
	agreed, err = c.Agree(p.Ctx, flags|^uint64(1<<firstRankBit-1)&^own)
	if died = errors.Is(err, ft.ErrProcFailed); err != nil && !died {
		return 0, false, err
	}
	if agreed&own != 0 {
		return 0, false, fmt.Errorf("%s: this rank's flags were left out of %x", event, agreed)
	}
	fmt.Fprintf(&p.history, "%s: %x, a death %v\n", event, agreed, died)
	return agreed, died, nil
}

type revocable interface{ Revoke() error }

// round is the work between two agreements. An error at any rank revokes all that the round has made, at every rank.
type round struct {
	*process
	rough bool

	mu      sync.Mutex
	made    []revocable
	failure error
}

func (r *round) adopt(made revocable) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.made = append(r.made, made); r.failure != nil {
		_ = made.Revoke() // as in fail
	}
}

func (r *round) fail(err error) error {
	if err == nil {
		return nil
	}
	cut := r.rough && errors.Is(err, context.DeadlineExceeded) && r.Ctx.Err() == nil
	if !ft.Recoverable(err) && !cut && !errors.Is(err, ft.ErrFenced) {
		r.Errorf("round %d: %v", r.round.Load(), err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.failure = err
		for _, made := range r.made {
			_ = made.Revoke() // fails if it has been freed, or this rank fenced
		}
	}
	return err
}

// work runs the round's lanes, each on a goroutine and a communicator of its own, and returns those that it could make.
func (r *round) work(random *rand.Rand) (lanes []*ft.Comm, failure error) {
	c := r.comm
	r.adopt(c)
	if revoker, delay := random.IntN(2*c.Size()), moment(random, 2*time.Millisecond); r.rough && revoker == c.Rank() {
		defer time.AfterFunc(delay, func() { _ = c.Revoke() }).Stop() // as in fail
	}
	var watching, working sync.WaitGroup
	watched, stop := context.WithCancel(context.Background())
	watching.Go(func() {
		// Nothing is sent, so this waits for a revoke.
		if _, err := c.Recv(watched, ft.Buffer{}, c.Rank(), 0); !errors.Is(err, context.Canceled) {
			_ = r.fail(err)
		}
	})
	for range 2 + random.IntN(3) {
		dup, err := c.Dup(r.Ctx)
		if r.fail(err) != nil {
			break
		}
		r.adopt(dup)
		lanes = append(lanes, dup)
		seed := random.Uint64()
		working.Go(func() { _ = r.fail(r.steps(dup, seed, 5)) })
	}
	working.Wait()
	stop()
	watching.Wait()
	return lanes, r.failure
}

// A step is one piece of a lane's work. All ranks of its communicator draw the same numbers.
type step struct {
	*round
	*rand.Rand
	c    *ft.Comm
	salt int
}

func (r *round) steps(c *ft.Comm, seed uint64, n int) error {
	for i := range n {
		s := &step{round: r, Rand: rand.New(rand.NewPCG(seed, uint64(i))), c: c}
		s.salt = s.IntN(1<<20) << 10
		kinds := []func() error{s.exchange, s.exchange, s.cancel, s.cancel, s.collective, s.collective, s.window}
		if n > 1 {
			kinds = append(kinds, func() error { return s.create(n / 2) })
		}
		if err := kinds[s.IntN(len(kinds))](); err != nil {
			return err
		}
	}
	return nil
}

// saltOf tells apart the data of a step, by the rank that it comes from and a number below 64.
func (s *step) saltOf(rank, n int) int { return s.salt | rank<<6 | n }

// words draws a length from each side of the protocols' thresholds.
func (s *step) words() int {
	most := []int{2, 16, 1 << 8, 1 << 10, 1 << 12, 1 << 14, 1 << 17}[s.IntN(7)]
	return most/2 + s.IntN(most)
}

// neighbours draws a ring, which may join each rank to itself.
func (s *step) neighbours() (next, previous int) {
	n, shift := s.c.Size(), s.IntN(s.c.Size())
	return (s.c.Rank() + shift) % n, (s.c.Rank() + n - shift) % n
}

// together runs two halves of a step at once.
func (s *step) together(one, other func() error) error {
	done := make(chan error)
	go func() { done <- s.fail(one()) }()
	return errors.Join(s.fail(other()), <-done)
}

// create runs steps on a part or a copy of the communicator.
func (s *step) create(steps int) error {
	colors, reversed, seed := s.IntN(3), s.IntN(2), s.Uint64()
	var made *ft.Comm
	err := s.perhapsCut(0, func(ctx context.Context) (err error) {
		if colors == 0 {
			made, err = s.c.Dup(ctx)
		} else {
			made, err = s.c.Split(ctx, s.c.Rank()%colors, -reversed*s.c.Rank())
		}
		return err
	})
	if err != nil {
		return err
	}
	s.adopt(made)
	every := max(colors, 1)
	size, rank := (s.c.Size()-s.c.Rank()%every+every-1)/every, s.c.Rank()/every
	if colors > 0 && reversed == 1 {
		rank = size - 1 - rank
	}
	if made.Size() != size || made.Rank() != rank {
		s.Errorf("this is rank %d of %d, and should be %d of %d", made.Rank(), made.Size(), rank, size)
	}
	return errors.Join(s.fail(s.steps(made, seed, steps)), made.Free())
}
