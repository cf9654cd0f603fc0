package comm_test

import (
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// The owner is rank 2, and the client's leader rank 1.
func TestNoDeathHangsAPort(t *testing.T) {
	t.Parallel()
	chaos.Explore(t, 4, body(func(r rank) {
		var name [64]byte
		var length int
		r.inside(func(t *comm.Table) { length = copy(name[:], t.OpenPort()) })
		half, err := r.world.Split(r.ctx, r.me%2, 0)
		if err == nil {
			err = r.world.Bcast(r.ctx, ft.Slice(name[:]), 2)
		}
		ready := uint64(1)
		if err != nil {
			ready = 0
		}
		var c *comm.Comm
		if ready, err = r.world.Agree(r.ctx, ready); ready == 1 && err == nil {
			meet := []func(*comm.Comm, int, string) (*comm.Comm, error){(*comm.Comm).Accept, (*comm.Comm).Dial}[r.me%2]
			r.inside(func(*comm.Table) { c, err = meet(bridge.Comm(half), 1-r.me%2, string(name[:length])) })
		}
		r.use(bridge.Public(c).(*ft.Comm), err)
	}))
}
