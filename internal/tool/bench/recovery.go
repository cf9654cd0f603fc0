package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/host/sys"
)

const (
	killTag = replyTag + 1
	// steadyFor is how long the ranks have been in their loop when one of them is killed.
	steadyFor = 50 * time.Millisecond
	// clockReadings is how often rank 0 asks for the victim's time.
	clockReadings = 20
)

// measureRecovery times one death. The last rank gets SIGKILL from a timer in the middle of a loop of allreduces.
// The others revoke and shrink, and the clock stops when an allreduce on the new communicator completes at rank 0.
func measureRecovery(ctx context.Context, t trial) ([]float64, error) {
	c := t.comm
	for range t.warmup {
		if _, err := countRanks(ctx, c); err != nil {
			return nil, err
		}
	}
	// Unlike a barrier, an agreement has the same outcome at ranks that leave it after the death.
	if _, err := c.Agree(ctx, 1); err != nil {
		return nil, err
	}
	var killedAt time.Time
	var err error
	switch victim := c.Size() - 1; c.Rank() {
	case 0:
		killedAt, err = scheduleKill(ctx, c, victim)
	case victim:
		err = acceptKill(ctx, c)
	}
	for err == nil {
		_, err = countRanks(ctx, c)
	}
	if !ft.Recoverable(err) {
		return nil, err
	}
	if err := c.Revoke(); err != nil {
		return nil, err
	}
	shrunk, err := c.Shrink(ctx)
	if err != nil {
		return nil, err
	}
	survivors, err := countRanks(ctx, shrunk)
	elapsed := time.Since(killedAt)
	if err != nil {
		return nil, err
	}
	if survivors != c.Size()-1 {
		return nil, fmt.Errorf("%d of %d ranks survived one death", survivors, c.Size())
	}
	return []float64{microseconds(elapsed)}, errors.Join(shrunk.Barrier(ctx), shrunk.Free())
}

// scheduleKill tells the victim when to die by its own clock, which may be another host's, and returns that
// moment by this rank's. It is early by the quickest message's latency, so the figure is never too good.
func scheduleKill(ctx context.Context, c *ft.Comm, victim int) (time.Time, error) {
	origin, lead := time.Now(), time.Duration(math.MaxInt64)
	for range clockReadings {
		var theirs time.Duration
		asked := time.Since(origin)
		if err := c.Send(ctx, ft.Buffer{}, victim, killTag); err != nil {
			return time.Time{}, err
		}
		if _, err := c.Recv(ctx, ft.Value(&theirs), victim, killTag); err != nil {
			return time.Time{}, err
		}
		lead = min(lead, theirs-asked)
	}
	due := time.Since(origin) + steadyFor
	theirs := due + lead
	return origin.Add(due), c.Send(ctx, ft.Value(&theirs), victim, killTag)
}

// acceptKill is the victim's half of scheduleKill.
func acceptKill(ctx context.Context, c *ft.Comm) error {
	origin := time.Now()
	for range clockReadings {
		if _, err := c.Recv(ctx, ft.Buffer{}, 0, killTag); err != nil {
			return err
		}
		now := time.Since(origin)
		if err := c.Send(ctx, ft.Value(&now), 0, killTag); err != nil {
			return err
		}
	}
	var due time.Duration
	if _, err := c.Recv(ctx, ft.Value(&due), 0, killTag); err != nil {
		return err
	}
	return sys.KillAfter(due - time.Since(origin))
}

func countRanks(ctx context.Context, c *ft.Comm) (int, error) {
	one, sum := 1.0, 0.0
	err := c.Allreduce(ctx, ft.Value(&one), ft.Value(&sum), ft.Sum)
	return int(sum), err
}

// dieOnRequest returns only if something went wrong.
func dieOnRequest(ctx context.Context, c *ft.Comm) error {
	if _, err := c.Recv(ctx, ft.Buffer{}, 0, killTag); err != nil {
		return err
	}
	return fmt.Errorf("the last rank could not kill itself: %w", syscall.Kill(os.Getpid(), syscall.SIGKILL))
}
