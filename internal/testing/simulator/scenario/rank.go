package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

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
	check        func() error
	doing        string

	excused     bool // it may be convicted, though it lives
	finished    bool // its program and Close have succeeded
	verdicts    int  // that it has been seen to know
	decisions   []decision
	accusations []error
}

func (k *rank) String() string { return fmt.Sprintf("process %d (host %d)", k.number, k.host) }

func (r *run) start(number int) {
	k := &rank{run: r, number: number, host: r.Hosts[number], ctx: context.Background()}
	k.process, r.ranks = r.world.Start(k.host, k.main), append(r.ranks, k)
}

func (r *run) startSpare(number int) {
	if !r.over && !r.lostHosts[r.Hosts[number]] {
		r.start(number)
	}
}

func (k *rank) main() {
	var err error
	k.doing = "Init"
	if k.job, err = ft.Init(k.ctx, ft.WithJob("job", k.number, k.Ranks), ft.WithEtcd(clientv3.Config{Endpoints: []string{"etcd"}}), k.configure); err != nil {
		k.judgeInit(err)
		return
	}
	k.checkCommunicators()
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
	cfg.Fanout, cfg.FirstSequence, cfg.Logger = k.Fanout, k.FirstSequence, k.logger()
	cfg.Started = func(e *pml.Engine) {
		k.control = e.Control()
		k.check = func() error { return nil }
		sched.LockedBy(e.Lock).BeforeUnlock = k.checkNode
		e.Unlock()
	}
	cfg.Protocols, err = cost.ParseOverride(k.Protocols)
	return err
}

func (k *rank) checkCommunicators() {}

// logger takes the same steps whether or not anyone reads the log.
func (k *rank) logger() *zap.Logger { return zap.New(logCore{rank: k}) }

type logCore struct {
	rank   *rank
	fields []zap.Field
}

func (c logCore) Enabled(zapcore.Level) bool { return true }
func (c logCore) Sync() error                { return nil }

func (c logCore) With(fields []zap.Field) zapcore.Core { return c }

func (c logCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(entry, c)
}

// Write takes an error for a failure: the library logs one only for what should never happen between honest members.
func (c logCore) Write(entry zapcore.Entry, fields []zap.Field) error {
	if c.rank.options.Log == nil && entry.Level < zapcore.ErrorLevel {
		return nil
	}
	values := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(values)
	}
	if c.rank.logf("%v: %s %v", c.rank, entry.Message, values.Fields); entry.Level >= zapcore.ErrorLevel {
		sched.Fail("invariant: %v logs %s %v", c.rank, entry.Message, values.Fields)
	}
	return nil
}

// judgeInit lets a spare give up, since it may have come too late or found etcd away, and so may a rank that has been cut off.
func (k *rank) judgeInit(err error) {
	switch {
	case k.number < k.Ranks && !k.mayBeLost() || errors.Is(err, ft.ErrFenced) || errors.Is(err, ft.ErrInvalid):
		k.judgeEnd(err)
	case errors.Is(err, ft.ErrJobDone) && !k.closing:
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
	case errors.Is(err, errTooManyDeaths):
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

// awaitQuiet waits until the rank holds nothing but its last communicator.
func (k *rank) awaitQuiet() {
	k.doing = "waiting for its queues to empty"
	for pause := time.Millisecond; k.job.Context().Err() == nil; pause *= 2 {
		left := k.leftovers()
		if left == "" {
			return
		}
		if pause > time.Minute {
			sched.Fail("leak: %v still holds%s", k, left)
		}
		time.Sleep(pause)
	}
}

func (k *rank) leftovers() string {
	var left strings.Builder
	for m := range k.job.Metrics() {
		switch name := strings.TrimPrefix(m.Name, "muster_"); {
		case name == "contexts" && m.Value > 1, (name == "queue_length" || name == "buffered_bytes") && m.Value > 0:
			fmt.Fprintf(&left, " %v %s %v", m.Value, name, m.Labels)
		}
	}
	return left.String()
}

// checkReleased stays alive after the job's end, and sees that nothing of the job does.
func (k *rank) checkReleased() {
	time.Sleep(10 * time.Second)
	if tasks, sockets := k.process.Tasks()-1, k.network.Open(k.process); tasks > 0 || sockets > 0 {
		sched.Fail("leak: %v has %d goroutines and %d sockets left", k, tasks, sockets)
	}
}
