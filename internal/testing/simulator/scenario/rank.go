package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
	"github.com/muster-ft/muster/pml"
)

// rank is one process of the job, spare or not.
type rank struct {
	*run
	number, host int
	process      *sched.Process
	ctx          context.Context // never ends, so that nothing hides a hang
	job          *ft.Job
	control      wiring.Control
	lock         *sched.Mutex // its engine's
	check        func() error // of its node
	member       int
	doing        string
	participant

	excused     bool // it may be convicted, though it lives
	leaving     bool
	closing     bool
	finished    bool  // its program and Close have succeeded
	verdicts    []int // the members whose verdicts it has been seen to know
	decisions   []decision
	accusations []error
}

func (k *rank) String() string { return fmt.Sprintf("process %d (host %d)", k.number, k.host) }

func (r *run) start(number int) {
	k := &rank{run: r, number: number, host: r.Hosts[number], ctx: context.Background()}
	k.retire = make(chan struct{})
	k.process, r.ranks = r.world.Start(k.host, k.main), append(r.ranks, k)
}

func (r *run) startSpare(number int) {
	if !r.over && !r.lostHosts[r.Hosts[number]] {
		r.start(number)
	}
}

func (r *run) startLateSpare() {
	if len(r.lateSpares) > 0 {
		r.startSpare(r.lateSpares[0])
		r.lateSpares = r.lateSpares[1:]
	}
}

func (k *rank) main() {
	var err error
	k.doing = "Init"
	if k.job, err = ft.Init(k.ctx, ft.WithJob("job", k.number, k.Ranks), ft.WithEtcd(clientv3.Config{Endpoints: []string{"etcd"}}), k.configure); err != nil {
		k.judgeInit(err)
		return
	}
	if k.Program == "checkpoints" {
		err = k.resilientProgram()
	} else {
		err = k.ulfmProgram()
	}
	if err == nil {
		err = k.close()
	}
	if k.finished = err == nil; err != nil {
		k.judgeEnd(err)
		k.excused, k.doing = true, "Leave"
		_ = k.job.Leave(k.ctx) // etcd may be away
	}
	if sched.OneIn(2) {
		k.checkReleased()
	}
}

func (k *rank) configure(cfg *comm.Config) (err error) {
	cfg.Hooks.Fanout, cfg.Hooks.FirstSequence, cfg.Logger = k.Fanout, k.FirstSequence, k.logger()
	cfg.Hooks.SmallJob = k.SmallJob
	cfg.Hooks.LinkedPeers = k.LinkedPeers
	if k.Domains > 0 {
		cfg.FailureDomain = fmt.Sprint("rack", k.domain())
	}
	cfg.Hooks.Started = func(e *pml.Engine) {
		k.control = e.Control()
		k.lock = sched.LockedBy(e.Lock)
		k.lock.BeforeUnlock = k.checkNode
		e.Unlock()
	}
	cfg.Hooks.Checkable = func(check func() error) { k.check = check }
	cfg.Protocols, err = cost.ParseOverride(k.Protocols)
	return err
}

// judgeInit lets a spare give up, since it may have come too late or found etcd away, and so may a rank that has been cut off.
func (k *rank) judgeInit(err error) {
	switch {
	case k.number < k.Ranks && !k.mayBeLost() || errors.Is(err, ft.ErrFenced) || errors.Is(err, ft.ErrInvalid):
		k.judgeEnd(err)
	case errors.Is(err, ft.ErrJobDone) && !slices.ContainsFunc(k.ranks, func(other *rank) bool { return other.closing }):
		sched.Fail("lie: %v is told that the job is done, though no rank has closed", k)
	}
	k.logf("%v: %v", k, err)
	k.excused = true
}

// judgeEnd takes the error that has ended a rank.
func (k *rank) judgeEnd(err error) {
	k.logf("%v ends: %v", k, err)
	// A convict may wake when the job is over, and its record has gone.
	expelled := errors.Is(err, ft.ErrFenced) || errors.Is(err, ft.ErrAborted)
	switch {
	case errors.Is(err, errExplained):
		k.leaving = true
	case k.leaving && (errors.Is(err, ft.ErrClosed) || errors.Is(err, context.Canceled)):
	case !expelled:
		sched.Fail("lie: %v gets an error that nothing explains: %w", k, err)
	case !k.mayBeLost():
		sched.Fail("needless death: %v: %w", k, err)
	}
}

func (k *rank) close() error {
	if len(k.struck) == 0 {
		k.strike(k)
		sched.Preempt()
	}
	if sched.OneIn(2) {
		k.awaitQuiet()
	}
	k.doing, k.closing = "Close", true
	return k.job.Close(k.ctx)
}
