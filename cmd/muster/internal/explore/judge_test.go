package explore

import (
	"context"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/mpi/fuse"
	"github.com/muster-ft/muster/internal/tool/launch"
)

func TestAHangNamesTheRanksThatAreStuck(t *testing.T) {
	hung := trial{status: launch.ExitTimeout, err: context.DeadlineExceeded, limit: time.Second, tallies: map[int]fuse.Tally{
		0: {Joined: true, Killed: true}, 1: {Joined: true}, 2: {Joined: true, Closing: true}, 3: {},
	}}
	const want = "the job hangs: after 1s, rank 1 had not reached Close or MPI_Finalize"
	if got := hung.ending(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
