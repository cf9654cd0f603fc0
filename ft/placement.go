package ft

import (
	"context"
	"sync"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node"
)

// placement is the last place in a job that this process took from its environment.
var placement struct {
	sync.Mutex
	identity settings.Identity
	held     context.Context // ends when it is given up
}

// joinAsPlaced is node.Join for an identity from the environment. A second Init would find the same one,
// and wait as a spare for a job that waits for it.
func joinAsPlaced(ctx context.Context, cfg comm.Config) (*node.Node, error) {
	joining, done := context.WithCancel(context.Background())
	defer done()
	placement.Lock()
	taken := placement.identity == cfg.Identity && placement.held.Err() == nil
	if !taken {
		placement.identity, placement.held = cfg.Identity, joining
	}
	placement.Unlock()
	if taken {
		return nil, fault.Invalid("this process has called Init for job %q already; share that Job, or name another with WithJob", cfg.Identity.Job)
	}
	n, err := node.Join(ctx, cfg)
	placement.Lock()
	defer placement.Unlock()
	if err == nil && placement.held == joining {
		placement.held = n.Lifetime
	}
	return n, err
}
