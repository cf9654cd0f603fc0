package comm

import (
	"context"

	"github.com/muster-ft/muster/internal/mpi/coll"
)

// RunCollective carries out a collective, which ends with ctx.
func (c *Comm) RunCollective(ctx context.Context, call *coll.Call) error {
	return c.collectives.Run(ctx, call)
}
