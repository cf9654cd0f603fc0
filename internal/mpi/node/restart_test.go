package node

import (
	"context"
	"errors"
	"testing"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// finishedJob is a job of two ranks that finishes between a spare's registering and its reading of the addresses.
type finishedJob struct {
	comm.Membership
	lost int
}

func (finishedJob) Run() roster.Run                        { return roster.Run{} }
func (finishedJob) Member() int                            { return 2 }
func (finishedJob) WithdrawNotice()                        {}
func (finishedJob) Form(context.Context) ([][]byte, error) { return nil, roster.ErrFinished }
func (finishedJob) Leave(context.Context) error            { return nil }

func (j finishedJob) Observe(o roster.Observer) {
	o.Convicted(fault.Verdict{Member: j.lost, Cause: fault.Exited})
	o.Ended(roster.ErrFinished)
}

func TestAJobFinishesWhileASecondProcessJoinsAsItsRank(t *testing.T) {
	for name, c := range map[string]struct {
		lost  int
		spare bool
		want  error
	}{
		"a restart": {1, false, fault.ErrJobDone},
		"a double":  {0, false, fault.ErrInvalid},
		"a spare":   {0, true, fault.ErrJobDone},
	} {
		cfg := comm.Config{}
		cfg.Hooks.Enrol = func(context.Context, detector.Config) (comm.Membership, error) { return finishedJob{lost: c.lost}, nil }
		cfg.Identity, cfg.Spare, cfg.Logger = settings.Identity{Job: "job", Rank: 1, Size: 2}, c.spare, zap.NewNop()
		cfg.Transports, cfg.Interfaces = []string{"tcp"}, []string{"127.0.0.1"}
		if _, err := Join(t.Context(), cfg); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
