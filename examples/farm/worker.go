package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-ft/muster/ft"
)

// An answer is the outcome of one task, in the form in which it travels.
type answer struct {
	tag  int
	body []byte
}

func work(ctx context.Context, c *ft.Comm) error {
	err := serveTasks(ctx, c)
	if errors.Is(err, ft.ErrProcFailed) {
		return fmt.Errorf("worker %d: the manager died, so the output may be incomplete: %w", c.Rank(), err)
	}
	return err
}

func serveTasks(ctx context.Context, c *ft.Comm) error {
	for {
		status, path, err := receive(ctx, c, managerRank)
		if err != nil || status.Tag == tagStop {
			return err
		}
		reply := perform(string(path))
		if err := c.Send(ctx, ft.Slice(reply.body), managerRank, reply.tag); err != nil {
			return err
		}
	}
}

func perform(path string) answer {
	digest, err := hashFile(path)
	if err != nil {
		return answer{tagUnreadable, []byte(err.Error())}
	}
	return answer{tagDigest, digest}
}
