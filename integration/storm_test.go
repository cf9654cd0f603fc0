package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

var storms = flag.Int("storms", 2, "kill storms to run on each transport")

// A phase is a call during which a victim can die.
type phase int

const (
	inAllreduce phase = iota
	inExchange
	inRevoke
	inAgree
	inShrink
	phases
)

// A doom has a rank killed a moment after it has entered a phase for the nth time.
type doom struct {
	rank  int
	phase phase
	nth   int
	delay time.Duration
}

func drawDooms(random *rand.Rand, ranks, victims int) []doom {
	order := random.Perm(ranks)
	if random.IntN(2) == 0 { // rank 0 is the root of every tree, so its death is worth half the runs
		order[slices.Index(order, 0)], order[0] = order[0], 0
	}
	// One round for all of them puts the later deaths inside the recovery from the first.
	nth := 1 + random.IntN(6)
	dooms := make([]doom, victims)
	for i := range dooms {
		dooms[i] = doom{
			rank: order[i], phase: phase(random.IntN(int(phases))), nth: nth + random.IntN(2),
			delay: time.Duration(random.ExpFloat64() * float64(150*time.Microsecond)),
		}
	}
	return dooms
}

// survivor runs rounds of work and recovery, and keeps what all survivors must see alike.
type survivor struct {
	*ranktest.Rank
	comm    *ft.Comm
	doom    *doom
	history strings.Builder
}

func (s *survivor) enter(p phase) {
	if d := s.doom; d != nil && d.phase == p {
		if d.nth--; d.nth == 0 {
			go func() {
				for start := time.Now(); time.Since(start) < d.delay; {
				}
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // cannot fail for oneself
			}()
		}
	}
}

func (s *survivor) members() []int {
	members := make([]int, s.comm.Size())
	for rank := range members {
		members[rank], _ = s.comm.Translate(rank, s.World)
	}
	return members
}

// work checks that whatever succeeds is right.
func (s *survivor) work(round int) error {
	c, members := s.comm, s.members()
	s.enter(inAllreduce)
	own, sum, want := uint64(1)<<s.Rank.Rank, uint64(0), uint64(0)
	for _, member := range members {
		want += 1 << member
	}
	if err := c.Allreduce(s.Ctx, ft.Value(&own), ft.Value(&sum), ft.Sum); err != nil {
		return err
	}
	if sum != want {
		s.Fatalf("round %d: the sum over %v is %b", round, members, sum)
	}

	s.enter(inExchange)
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	pattern := func(member int) []int { return slices.Repeat([]int{round<<8 | member}, 1<<(round%4*5)) }
	got := make([]int, len(pattern(0)))
	if _, err := c.Sendrecv(s.Ctx, ft.Slice(pattern(s.Rank.Rank)), next, round, ft.Slice(got), previous, round); err != nil {
		return err
	}
	if !slices.Equal(got, pattern(members[previous])) {
		s.Fatalf("round %d: wrong data from rank %d", round, members[previous])
	}
	return nil
}

// run goes on until only the given number of ranks is left. Every round revokes and shrinks, so that
// a first death can fall in those calls too.
func (s *survivor) run(left int) {
	for round := 0; s.comm.Size() > left; round++ {
		flags := ^(uint64(1) << s.Rank.Rank)
		if err := s.work(round); err != nil {
			if !ft.Recoverable(err) {
				s.Fatal(err)
			}
			s.Must(s.comm.Revoke())
		}
		s.enter(inAgree)
		flags, err := s.comm.Agree(s.Ctx, flags)
		if err != nil {
			s.Want(err, ft.ErrProcFailed)
		}
		if flags&(1<<s.Rank.Rank) != 0 {
			s.Fatalf("round %d: this rank's flags were left out", round)
		}
		fmt.Fprintf(&s.history, "round %d: %v agreed on %x, failed %v\n", round, s.members(), ^flags, err != nil)

		s.enter(inRevoke)
		s.Must(s.comm.Revoke())
		s.enter(inShrink)
		shrunk, err := s.comm.Shrink(s.Ctx)
		s.Must(err)
		if s.comm != s.World {
			s.Must(s.comm.Free())
		}
		s.comm = shrunk
	}
	s.Must(s.work(0))
	fmt.Fprintln(&s.history, "left:", s.members())
}

func storm(t *testing.T, spec ranktest.Spec, dooms []doom) {
	for _, d := range dooms {
		spec.Lost = append(spec.Lost, d.rank)
	}
	result := ranktest.Run(t, spec, func(r *ranktest.Rank) {
		s := &survivor{Rank: r, comm: r.World}
		if i := slices.Index(spec.Lost, r.Rank); i >= 0 {
			s.doom = &dooms[i]
		}
		s.run(spec.Ranks - len(dooms))
		r.Note(fmt.Sprint("history-", r.Rank), s.history.String())
	})

	var survivors []int
	for rank := range spec.Ranks {
		if !slices.Contains(spec.Lost, rank) {
			survivors = append(survivors, rank)
		}
	}
	first := result.Note(fmt.Sprint("history-", survivors[0]))
	if !strings.HasSuffix(first, fmt.Sprintln("left:", survivors)) {
		t.Errorf("seed %d: the survivors are %v, but the history is\n%s", ranktest.Seed, survivors, first)
	}
	for _, rank := range survivors {
		if history := result.Note(fmt.Sprint("history-", rank)); history != first {
			t.Errorf("seed %d: rank %d saw\n%sand rank %d saw\n%s", ranktest.Seed, survivors[0], first, rank, history)
		}
	}
}

// TestKillStorm kills 3 of 8 ranks. The survivors must all finish, with one history.
func TestKillStorm(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			ranktest.Repeat(t, *storms, func(t *testing.T, random *rand.Rand) {
				storm(t, ranktest.Spec{Ranks: 8, Transport: transport}, drawDooms(random, 8, 3))
			})
		})
	}
}
