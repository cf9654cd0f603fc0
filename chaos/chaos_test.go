package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// recorder takes the failures that a test expects.
type recorder struct {
	testing.TB
	report string
}

func (r *recorder) Errorf(format string, args ...any) { r.report += fmt.Sprintf(format, args...) }

// countSurvivors is a recovery loop. Without the agreement, one rank can leave it while another retries.
func countSurvivors(agree bool) func(context.Context, *ft.Job) error {
	return func(ctx context.Context, job *ft.Job) (err error) {
		for c := job.World(); err == nil; c, err = c.Shrink(ctx) {
			one, count := 1, 0
			err = c.Allreduce(ctx, ft.Value(&one), ft.Value(&count), ft.Sum)
			if err == nil && count != c.Size() {
				return fmt.Errorf("counted %d of %d ranks", count, c.Size())
			}
			succeeded := uint64(1)
			if err != nil {
				succeeded, _ = 0, c.Revoke()
			}
			if agree {
				succeeded, _ = c.Agree(ctx, succeeded)
			}
			if succeeded == 1 {
				return nil
			}
		}
		return err
	}
}

func TestExplorePassesACorrectRecoveryLoop(t *testing.T) {
	victims := map[int]int{}
	runs := chaos.Explore(t, 5, countSurvivors(true), chaos.Protect(3), chaos.After(func(killed []int) error {
		for _, rank := range killed {
			victims[rank]++
		}
		return nil
	}))
	if len(victims) != 4 || victims[3] != 0 || victims[0] < 5 || runs <= victims[0]+victims[1]+victims[2]+victims[4] {
		t.Errorf("%d runs killed %v", runs, victims)
	}
}

func TestExploreWithASecondDeath(t *testing.T) {
	for after := range 6 {
		chaos.Explore(t, 4, countSurvivors(true), chaos.Kill(0, after))
	}
}

func TestExploreFindsAMissingFinalAgreement(t *testing.T) {
	closing := func(ctx context.Context, job *ft.Job) error {
		return errors.Join(countSurvivors(false)(ctx, job), job.Close(ctx))
	}
	for _, body := range []func(context.Context, *ft.Job) error{countSurvivors(false), closing} {
		r := &recorder{TB: t}
		chaos.Explore(r, 4, body)
		if !regexp.MustCompile(`chaos\.Kill\(\d, \d+\).*still needed it`).MatchString(r.report) {
			t.Errorf("the report is %q", r.report)
		}
	}
}

func TestKillLandsRightAfterItsMessage(t *testing.T) {
	for after := range 4 {
		var sent, received atomic.Int32
		chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) (err error) {
			c := job.World()
			for c.Rank() == 1 {
				if err = c.Send(ctx, ft.Buffer{}, 0, 0); err != nil {
					if !errors.Is(err, ft.ErrFenced) || !errors.Is(context.Cause(ctx), ft.ErrFenced) {
						t.Errorf("the victim got %v, and its context %v", err, context.Cause(ctx))
					}
					return err
				}
				sent.Add(1)
			}
			for ; err == nil; received.Add(1) {
				_, err = c.Recv(ctx, ft.Buffer{}, 1, 0)
			}
			if errors.Is(err, ft.ErrProcFailed) {
				return nil
			}
			return err
		}, chaos.Kill(1, after))
		// The last message's own Send may already report the death.
		if n := int(sent.Load()); n > after || n < after-1 || int(received.Load())-1 != after {
			t.Errorf("Kill(1, %d): %d sent and %d received", after, n, received.Load()-1)
		}
	}
}

func TestRunReportsWhatWentWrong(t *testing.T) {
	atRankOne := func(act func(context.Context, *ft.Job) error) func(context.Context, *ft.Job) error {
		return func(ctx context.Context, job *ft.Job) error {
			if job.World().Rank() == 1 {
				return act(ctx, job)
			}
			return nil
		}
	}
	idle := func(context.Context, *ft.Job) error { return nil }
	for want, tc := range map[string]struct {
		body func(context.Context, *ft.Job) error
		opts []chaos.Option
	}{
		"rank 1: spoilt":        {body: atRankOne(func(context.Context, *ft.Job) error { return errors.New("spoilt") })},
		"rank 1: panic: broken": {body: atRankOne(func(context.Context, *ft.Job) error { panic("broken") })},
		"rank 1 is in the body": {body: atRankOne(func(ctx context.Context, job *ft.Job) error {
			_, err := job.World().Recv(ctx, ft.Buffer{}, 1, 0)
			return err
		}), opts: []chaos.Option{chaos.Patience(time.Second)}},
		"chaos.Kill(0, 0): killed [0]": {body: idle, opts: []chaos.Option{
			chaos.Kill(0, 0), chaos.After(func(killed []int) error { return fmt.Errorf("killed %v", killed) }),
		}},
		"Kill(2, 0) needs a rank below 2": {body: idle, opts: []chaos.Option{chaos.Kill(2, 0)}},
		"the body is nil":                 {},
	} {
		r := &recorder{TB: t}
		if chaos.Run(r, 2, tc.body, tc.opts...); !strings.Contains(r.report, want) {
			t.Errorf("got %q, want %q", r.report, want)
		}
	}
}

func TestBodyMayEndTheJobItself(t *testing.T) {
	chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
		if job.World().Rank() > 0 {
			return job.Close(ctx)
		}
		if _, err := job.World().Recv(ctx, ft.Buffer{}, 1, 0); !errors.Is(err, ft.ErrProcFailed) || !slices.Equal(job.World().Failed(), []int{1}) {
			return fmt.Errorf("a receive from a closed rank gave %w", err)
		}
		return nil
	})
}
