package ranktest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// Rank is one process's view of a test. It fails the test as a *testing.T does.
type Rank struct {
	*testing.T
	// Ctx ends at the job's deadline.
	Ctx   context.Context
	Job   *ft.Job
	World *ft.Comm
	// Rank is the number that the launcher gave, which in a spare is past the size.
	Rank int

	dir string
}

const passed, failed = "passed", "failed"

func outcomeNote(rank int) string { return fmt.Sprint("outcome-", rank) }

func joinedNote(rank int) string { return fmt.Sprint("joined-", rank) }

// runRank does not return, so that what follows Run in a test happens once.
func runRank(t *testing.T, spec Spec, body func(r *Rank)) {
	ctx, cancel := context.WithTimeout(context.Background(), spec.Timeout)
	defer cancel()
	r := &Rank{T: t, Ctx: ctx, dir: os.Getenv(dirVariable)}
	r.Rank, _ = strconv.Atoi(os.Getenv("MUSTER_RANK")) // Init checks it
	defer func() {
		if t.Failed() {
			r.Note(outcomeNote(r.Rank), failed)
		}
	}()
	r.Note(fmt.Sprint("pid-", r.Rank), strconv.Itoa(os.Getpid()))
	if r.Rank >= spec.Ranks && spec.SparesAwait != "" {
		r.AwaitNote(spec.SparesAwait)
	}

	var options []ft.Option
	if spec.Options != nil {
		options = spec.Options(r.Rank)
	}
	options = append(options, func(cfg *comm.Config) error {
		cfg.Hooks.Cores, cfg.Hooks.Fanout = spec.Cores, spec.Fanout
		return nil
	})
	before := holdings(t)
	job, err := ft.Init(ctx, options...)
	unneeded := errors.Is(err, ft.ErrJobDone) || r.Rank >= spec.Ranks && (errors.Is(err, ft.ErrAborted) || errors.Is(err, ft.ErrProcFailed))
	// One rank may begin the body, and freeze another, while that one is still in Init.
	fencedEarly := errors.Is(err, ft.ErrFenced) && slices.Contains(spec.Lost, r.Rank)
	if unneeded || fencedEarly {
		before.check(r)
		t.SkipNow()
	}
	r.Must(err)
	defer job.Leave(ctx)
	if job.Replacement() {
		r.Note(joinedNote(r.Rank), "yes")
	}
	r.Job, r.World = job, job.World()

	body(r)
	if t.Failed() {
		t.FailNow()
	}
	// A body that has ended the job itself has judged how it ended.
	ended := job.Context().Err() != nil
	if err := job.Close(ctx); err != nil && !ended {
		t.Fatal(err)
	}
	if cause := context.Cause(job.Context()); errors.Is(cause, ft.ErrFenced) && !slices.Contains(spec.Lost, r.Rank) {
		t.Fatalf("a healthy rank was lost: %v", cause)
	}
	before.check(r)
	r.Note(outcomeNote(r.Rank), passed)
	t.SkipNow()
}

// Must ends the rank if err is not nil.
func (r *Rank) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Want ends the rank unless err is of the given class.
func (r *Rank) Want(err, class error) {
	r.Helper()
	if !errors.Is(err, class) {
		r.Fatalf("got error %v, want %v", err, class)
	}
}

// Eventually waits for a condition that nothing announces.
func (r *Rank) Eventually(what string, holds func() bool) {
	r.Helper()
	for !holds() {
		if r.Ctx.Err() != nil {
			r.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(time.Millisecond)
	}
}

// Note leaves a text for other ranks and for the test, without using the job.
func (r *Rank) Note(name, text string) {
	r.Helper()
	draft := filepath.Join(r.dir, fmt.Sprint(".", r.Rank, name))
	r.Must(os.WriteFile(draft, []byte(text), 0o600))
	r.Must(os.Rename(draft, filepath.Join(r.dir, name)))
}

// HasNote reports whether a rank has left a note.
func (r *Rank) HasNote(name string) bool {
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err == nil
}

// AwaitNote waits for a rank's Note, and returns its text.
func (r *Rank) AwaitNote(name string) string {
	r.Helper()
	var text []byte
	r.Eventually("the note "+name, func() bool {
		var err error
		text, err = os.ReadFile(filepath.Join(r.dir, name))
		return err == nil
	})
	return string(text)
}

// AwaitFailed waits until this rank knows that these ranks of World have failed.
func (r *Rank) AwaitFailed(ranks ...int) {
	r.Helper()
	for f := range r.World.Failures(r.Ctx) {
		if ranks = slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return rank == f.Rank }); len(ranks) == 0 {
			return
		}
	}
	r.Fatalf("never heard of the failure of %v", ranks)
}

// PID returns a rank's process id.
func (r *Rank) PID(rank int) int {
	r.Helper()
	pid, err := strconv.Atoi(r.AwaitNote(fmt.Sprint("pid-", rank)))
	r.Must(err)
	return pid
}

// Signal sends a signal to a rank that is known to be running or stopped.
func (r *Rank) Signal(rank int, signal syscall.Signal) {
	r.Helper()
	r.Must(syscall.Kill(r.PID(rank), signal))
}

// Die ends this rank with SIGKILL, unless it has a failure to report.
func (r *Rank) Die() {
	if r.Failed() {
		r.FailNow()
	}
	r.Must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	runtime.Goexit()
}

// Metric returns the sum of the samples that have a name and these labels, given as name and value in turn.
func (r *Rank) Metric(name string, labels ...string) float64 {
	r.Helper()
	sum, known := 0.0, false
	for m := range r.Job.Metrics() {
		matches := m.Name == name
		known = known || matches
		for pair := range slices.Chunk(labels, 2) {
			matches = matches && m.Labels[pair[0]] == pair[1]
		}
		if matches {
			sum += m.Value
		}
	}
	if !known {
		r.Fatalf("there is no metric %s", name)
	}
	return sum
}
