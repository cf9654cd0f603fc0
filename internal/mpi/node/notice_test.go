package node

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/directory"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// noticedJob is a job of one rank, whose notice only WithdrawNotice takes back.
type noticedJob struct {
	comm.Membership
	observer  roster.Observer
	withdrawn atomic.Bool
}

func (*noticedJob) Run() roster.Run                        { return roster.Run{} }
func (*noticedJob) Member() int                            { return 0 }
func (*noticedJob) Stop()                                  {}
func (*noticedJob) Form(context.Context) ([][]byte, error) { return nil, nil }
func (j *noticedJob) Observe(o roster.Observer)            { j.observer = o }
func (j *noticedJob) WithdrawNotice()                      { j.withdrawn.Store(true) }

// A program may exit the moment it hears of an abort. A neighbour that has yet to hear must not see a death.
func TestTheNoticeIsWithdrawnAsTheJobEnds(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var job noticedJob
	cfg := comm.Config{}
	cfg.Identity, cfg.Logger = settings.Identity{Job: "aborted", Size: 1}, zap.NewNop()
	cfg.Transports, cfg.Interfaces = []string{"tcp"}, []string{"127.0.0.1"}
	cfg.Hooks.Enrol = func(_ context.Context, cfg detector.Config) (comm.Membership, error) {
		cfg.Exchange.Hold(directory.Of([][]byte{cfg.Card}))
		return &job, nil
	}
	n, err := Join(ctx, cfg)
	if err != nil {
		t.Fatal(err)
	}
	if job.withdrawn.Load() {
		t.Error("the notice is withdrawn while the job runs")
	}
	job.observer.Ended(fault.ErrAborted)
	if !job.withdrawn.Load() {
		t.Error("the program can see the abort, and the notice still stands")
	}
	if err := n.Close(ctx); !errors.Is(err, fault.ErrAborted) {
		t.Errorf("Close gave %v, want ErrAborted", err)
	}
}
