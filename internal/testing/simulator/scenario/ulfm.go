package scenario

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// turn is one piece of a program's work, on one communicator.
type turn struct {
	*rank
	c        *ft.Comm
	me, size int
	number   int
	// dice give the same numbers at every rank, as long as all ask for the same.
	dice *rand.Rand
}

type activity func(*turn) error

var activities = map[string][]activity{
	"messages":    {(*turn).exchange, (*turn).exchange, (*turn).exchange, (*turn).ring, (*turn).impatient, (*turn).impatient, (*turn).probes, (*turn).flood},
	"collectives": {(*turn).collectives, (*turn).agreements},
	"creation":    {(*turn).creation},
	"spares":      {(*turn).idle, (*turn).idle, (*turn).ring},
	"windows":     {(*turn).window},
	"mixed":       {(*turn).exchange, (*turn).ring, (*turn).impatient, (*turn).collectives, (*turn).creation, (*turn).window},
}

// ulfmProgram takes turns until there have been enough and the last went well. After trouble, and sometimes
// without any, the ranks make a new communicator.
func (k *rank) ulfmProgram() error {
	const unknown, fine = math.MaxUint32, 1 << 32
	c, number, trouble := k.job.World(), uint64(0), error(nil)
	if k.job.Replacement() {
		number = unknown
	}
	for ; ; number++ {
		flags := number
		if trouble == nil {
			flags |= fine
		}
		k.doing = "Agree"
		flags, err := c.Agree(k.ctx, flags)
		if err != nil && !errors.Is(err, ft.ErrProcFailed) {
			return err
		}
		if number = flags & unknown; number == unknown {
			number = uint64(k.Turns) // only spares are left
		}
		k.decide(fmt.Sprintf("agreement %d on %s", number, nameOf(c)), flags, err != nil)
		t := &turn{rank: k, c: c, me: c.Rank(), size: c.Size(), number: int(number), dice: rand.New(rand.NewPCG(k.seed, number))}
		rebuild := err != nil || flags&fine == 0
		if !rebuild && t.number >= k.Turns {
			k.decide("the last communicator", nameOf(c), membersOf(c))
			return nil
		}
		if trouble = nil; !rebuild {
			rebuild = k.Program == "creation" || k.Program == "spares" || t.dice.IntN(4) == 0
			trouble = t.work()
		}
		if trouble != nil && !ft.Recoverable(trouble) {
			return trouble
		}
		if rebuild {
			if c, err = t.rebuild(); err != nil {
				return err
			}
			trouble = nil
		}
	}
}

// work revokes after an error, so that nobody waits for this rank.
func (t *turn) work() error {
	choices := activities[t.Program]
	err := choices[t.dice.IntN(len(choices))](t)
	if err != nil {
		t.logf("%v: %v", t.rank, err)
		_ = t.c.Revoke() // fails only once the job has ended
	}
	return err
}

func (t *turn) rebuild() (next *ft.Comm, err error) {
	t.startLateSpare()
	// The ranks may have stopped at different places in the turn's dice.
	choice := rand.New(rand.NewPCG(t.seed, ^uint64(t.number))).IntN(4)
	switch {
	case t.Spares > 0 && choice == 0:
		t.doing = "Replace"
		next, err = t.c.Replace(t.ctx, time.Second)
	case t.Spares > 0 && choice < 3:
		t.doing = "Grow"
		next, err = t.c.Grow(t.ctx, choice)
	}
	if next == nil && (err == nil || errors.Is(err, ft.ErrNoSpare)) {
		t.doing = "Shrink"
		next, err = t.c.Shrink(t.ctx)
	}
	if err != nil {
		return nil, err
	}
	t.decide(fmt.Sprintf("the successor %d of %s", t.number, nameOf(t.c)), nameOf(next), membersOf(next))
	return next, t.c.Free()
}

// idle holds one rank back, most often the root of the agreements, which gives a spare time to arrive.
func (t *turn) idle() error {
	if t.me == t.dice.IntN(2)*t.dice.IntN(t.size) {
		time.Sleep(sched.N(500 * time.Millisecond))
	}
	return nil
}

// sometimesBrief returns a context that may end soon.
func (t *turn) sometimesBrief() (context.Context, context.CancelFunc) {
	if sched.OneIn(2 * t.size) {
		return context.WithTimeout(t.ctx, sched.Between(10*time.Microsecond, 20*time.Millisecond))
	}
	return context.WithCancel(t.ctx)
}

// gaveUp makes the end of such a context one more trouble to recover from.
func gaveUp(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: %w", ft.ErrRevoked, err)
	}
	return err
}

// between is sched.Between with the turn's dice.
func (t *turn) between(least, most int) int {
	return int(float64(least) * math.Pow(float64(most)/float64(least), t.dice.Float64()))
}

// messageSize is mostly small, since copying is most of what a large message costs the simulator.
func (t *turn) messageSize() int {
	if t.dice.IntN(16) == 0 {
		return t.between(64<<10, largest)
	}
	return t.between(1, 64<<10) - 1
}

func nameOf(c *ft.Comm) string { return fmt.Sprintf("%x", bridge.Comm(c).ID()) }

func membersOf(c *ft.Comm) []int { return bridge.Comm(c).Members() }
