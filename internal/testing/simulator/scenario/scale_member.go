package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
	"github.com/muster-ft/muster/pml"
)

// member is one process of a large job.
type member struct {
	*largeJob
	number  int // the rank that it is started with
	process *sched.Process
	lost    bool
	next    int // the first phase that it has not finished

	job    *ft.Job
	comm   *ft.Comm
	engine *pml.Engine
	check  func() error // of its node
}

func (m *member) String() string {
	return fmt.Sprintf("process %d (host %d)", m.number, m.process.Host)
}

func (m *member) main() {
	for ; ; m.next++ {
		sched.Block(func() bool { return m.next < len(m.phases) })
		if err := cmp.Or(m.phases[m.next].play(m), m.checkInvariants()); err != nil {
			sched.Fail("%v: %w", m, err)
		}
		m.busy--
	}
}

// checkInvariants looks only at the spares and a sample of the ranks, since each look takes time in proportion to the job.
func (m *member) checkInvariants() error {
	const sample = 64
	if m.job == nil || m.number < m.Members && m.number%(m.Members/sample+1) != 0 {
		return nil
	}
	m.engine.Lock()
	defer m.engine.Unlock()
	if err := cmp.Or(m.engine.Control().Check(), m.check()); err != nil {
		return fmt.Errorf("invariant: %w", err)
	}
	return nil
}

func (m *member) join() (err error) {
	// Processes do not all start at one moment.
	time.Sleep(sched.N(100 * time.Millisecond))
	m.job, err = ft.Init(context.Background(), ft.WithJob("job", m.number, m.Members), ft.WithEtcd(clientv3.Config{Endpoints: []string{"etcd"}}),
		func(cfg *comm.Config) error {
			cfg.Logger = zap.New(memberLog{m})
			cfg.Hooks.Started = func(e *pml.Engine) { m.engine = e }
			cfg.Hooks.Checkable = func(check func() error) { m.check = check }
			return nil
		})
	if err == nil {
		m.comm = m.job.World()
	}
	return err
}

// collect checks that every rank is held by one process, that those are the live ones, and that a broadcast reaches them.
func (m *member) collect() error {
	ctx, n, rank := context.Background(), m.Members, m.comm.Rank()
	if m.comm.Size() != n || m.number < n && rank != m.number || m.number >= n && !m.members[rank].lost {
		return fmt.Errorf("lie: it has rank %d of %d", rank, m.comm.Size())
	}
	own, sums := [...]int{1, rank, 0}, [3]int{}
	if m.number >= n {
		own[2] = 1
	}
	if err := m.comm.Allreduce(ctx, ft.Slice(own[:]), ft.Slice(sums[:]), ft.Sum); err != nil {
		return err
	}
	if want := [...]int{n, n * (n - 1) / 2, len(m.members) - n}; sums != want {
		return fmt.Errorf("lie: the sums are %v, and not %v", sums, want)
	}
	root, word := n/3, rank
	if err := m.comm.Bcast(ctx, ft.Value(&word), root); err != nil {
		return err
	}
	if word != root {
		return fmt.Errorf("lie: the broadcast from rank %d is that of rank %d", root, word)
	}
	return nil
}

func (m *member) awaitVerdicts() error {
	known := 0
	for f := range m.comm.Failures(context.Background()) {
		if !m.members[f.Rank].lost {
			return fmt.Errorf("needless death: %v is convicted (%v)", m.members[f.Rank], f.Cause)
		}
		if known++; known == m.Lost {
			return nil
		}
	}
	return fmt.Errorf("the job has ended for it after %d verdicts: %w", known, context.Cause(m.job.Context()))
}

func (m *member) replace() error {
	if m.job == nil {
		return m.join()
	}
	old := m.comm
	err := old.Revoke()
	if err == nil {
		m.comm, err = old.Replace(context.Background(), patience/2)
	}
	return errors.Join(err, old.Free())
}

func (m *member) close() error {
	if failed := m.comm.Failed(); len(failed) > 0 {
		return fmt.Errorf("needless death: ranks %v have failed", failed)
	}
	return m.job.Close(context.Background())
}

// memberLog takes an error for a failure, and passes warnings on.
type memberLog struct{ member *member }

func (l memberLog) Enabled(level zapcore.Level) bool { return level >= zapcore.WarnLevel }
func (l memberLog) Sync() error                      { return nil }
func (l memberLog) With([]zap.Field) zapcore.Core    { return l }

func (l memberLog) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !l.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, l)
}

func (l memberLog) Write(entry zapcore.Entry, fields []zap.Field) error {
	values := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(values)
	}
	l.member.logf("%v: %s %v", l.member, entry.Message, values.Fields)
	if entry.Level >= zapcore.ErrorLevel {
		sched.Fail("invariant: %v logs %s %v", l.member, entry.Message, values.Fields)
	}
	return nil
}
