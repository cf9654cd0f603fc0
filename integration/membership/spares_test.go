package membership

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/ft"
)

// The lease is so long that only a probe can tell the first spare from the second.
func TestASpareIsClaimedOnlyWithASignOfLife(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(fmt.Sprint(signal), func(t *testing.T) {
			s := newSite(t, 1)
			job, err := s.init(s.ctx, 0)
			must(t, err)
			defer job.Leave(s.ctx)
			lifeless := s.start(1, "close", plain, "MUSTER_LEASE_TTL=1h")
			s.awaitKey("/spares/1")
			must(t, lifeless.cmd.Process.Signal(signal))
			healthy := s.start(2, "close", plain)
			c := job.World()
			for c.Size() == 1 {
				c, err = c.Grow(s.ctx, 1)
				must(t, err)
			}
			healthy.await("ran")
			grown, err := job.World().Grow(s.ctx, 1)
			if must(t, err); grown.Size() != 1 {
				t.Fatal("a spare without a sign of life was admitted")
			}
			if signal == syscall.SIGSTOP {
				must(t, lifeless.cmd.Process.Signal(syscall.SIGCONT))
				for grown.Size() == 1 {
					grown, err = grown.Grow(s.ctx, 1)
					must(t, err)
				}
				lifeless.await("ran")
			}
			must(t, job.Close(s.ctx))
			healthy.ends(0)
		})
	}
}

func TestReplaceDoesNotCountADeadSpare(t *testing.T) {
	s := newSite(t, 2)
	other := s.start(1, "wait", plain)
	job, err := s.init(s.ctx, 0)
	must(t, err)
	defer job.Leave(s.ctx)
	spare := s.start(2, "close", plain, "MUSTER_LEASE_TTL=1h")
	s.awaitKey("/spares/2")
	spare.kill()
	other.kill()
	if _, err := job.World().Replace(s.ctx, 0); !errors.Is(err, ft.ErrNoSpare) {
		t.Fatalf("got %v", err)
	}
}

func TestADismissalEndsOnlyASparesInit(t *testing.T) {
	s, dismissal := newSite(t, 2), make(chan struct{})
	close(dismissal)
	dismissed := func(who string, rank int) {
		if _, err := s.init(s.ctx, rank, ft.WithDismissal(dismissal)); !errors.Is(err, ft.ErrJobDone) {
			t.Fatalf("%s got %v", who, err)
		}
	}
	dismissed("a spare that came before the job", 2)
	other := s.start(1, "wait", plain)
	job, err := s.init(s.ctx, 0, ft.WithDismissal(dismissal))
	must(t, err)
	defer job.Leave(s.ctx)
	dismissed("a spare", 2)
	other.kill()
	if _, err := job.World().Replace(s.ctx, 0); !errors.Is(err, ft.ErrNoSpare) {
		t.Fatalf("got %v", err)
	}
}
