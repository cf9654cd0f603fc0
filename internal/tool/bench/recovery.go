package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/muster-ft/muster/ft"
)

const killTag = replyTag + 1

// measureRecovery times one death. Rank 0 starts its clock and tells the last rank to SIGKILL itself.
// The others learn of it in an allreduce, revoke and shrink, and the clock stops when an allreduce on
// the new communicator completes. Needing only one clock costs one message's latency.
func measureRecovery(ctx context.Context, t trial) ([]float64, error) {
	c, victim := t.comm, t.comm.Size()-1
	for range t.warmup {
		if _, err := countRanks(ctx, c); err != nil {
			return nil, err
		}
	}
	// Unlike a barrier, an agreement has the same outcome at ranks that leave it after the death.
	if _, err := c.Agree(ctx, 1); err != nil {
		return nil, err
	}
	if c.Rank() == victim {
		return nil, dieOnRequest(ctx, c)
	}

	start := time.Now()
	if c.Rank() == 0 {
		if err := c.Send(ctx, ft.Buffer{}, victim, killTag); err != nil && !ft.Recoverable(err) {
			return nil, err
		}
	}
	if _, err := countRanks(ctx, c); err == nil {
		return nil, errors.New("an allreduce succeeded without the killed rank")
	} else if !ft.Recoverable(err) {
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
	elapsed := time.Since(start)
	if err != nil {
		return nil, err
	}
	if survivors != c.Size()-1 {
		return nil, fmt.Errorf("%d of %d ranks survived one death", survivors, c.Size())
	}
	return []float64{microseconds(elapsed)}, errors.Join(shrunk.Barrier(ctx), shrunk.Free())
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
