package membership

import (
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/tool/status"
)

// grow has a job of one rank admit the next spare.
func (s *site) grow(job *ft.Job) *ft.Comm {
	for {
		c, err := job.World().Grow(s.ctx, 1)
		if must(s.T, err); c.Size() > 1 {
			return c
		}
		must(s.T, c.Free())
	}
}

func TestAForgottenSpareStaysFailed(t *testing.T) {
	s := newSite(t, 1)
	job, err := s.init(s.ctx, 0)
	must(t, err)
	defer job.Leave(s.ctx)
	client, run, err := roster.Connect(s.ctx, s.etcd, "job")
	must(t, err)
	defer func() { _ = client.Close() }()

	const frozen = 1
	sleeper := s.start(1, "wait close", plain)
	old := s.grow(job)
	sleeper.await("ran")
	must(t, sleeper.cmd.Process.Signal(syscall.SIGSTOP))
	_, err = run.Evict(s.ctx, frozen)
	must(t, err)
	elder := s.start(2, "close", plain)
	s.grow(job)
	elder.await("ran")

	passed := 0
	await(t, "the frozen spare's keys to go", func() bool {
		left := make(chan error, 1)
		go func() {
			spare, err := s.init(s.ctx, 3)
			if err == nil {
				err = spare.Leave(s.ctx)
			}
			left <- err
		}()
		must(t, errors.Join(s.grow(job).Free(), <-left))
		passed++
		history, err := run.History(s.ctx)
		must(t, err)
		return !slices.ContainsFunc(history, func(e roster.Event) bool { return e.Member == frozen })
	})

	_, err = old.Agree(s.ctx, 0)
	if failed := old.Failed(); !slices.Equal(failed, []int{1}) || !errors.Is(err, ft.ErrProcFailed) {
		t.Errorf("the old communicator has the failed ranks %v, and its agreement gave %v", failed, err)
	} else {
		expect(t, err.Error(), "evicted", 1)
	}
	seen, err := status.Read(s.ctx, "job", run)
	if must(t, err); seen.Forgotten == 0 || seen.Forgotten+len(seen.Members) != 3+passed || seen.Members[1].Number != 2 || seen.Members[1].AdmittedAs == nil {
		t.Errorf("after %d more spares, the status is %+v", passed, seen)
	}
	s.openGate()
	must(t, sleeper.cmd.Process.Signal(syscall.SIGCONT))
	sleeper.ends(1, ft.ErrFenced.Error())

	// Close needs the same members everywhere, though the newcomer has not seen the claim that took the elder.
	newcomer := s.start(3, "close", plain)
	s.grow(job)
	must(t, job.Close(s.ctx))
	elder.ends(0)
	newcomer.ends(0)
}
