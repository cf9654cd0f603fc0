// Package launch runs the ranks of a job on this host, and keeps the survivors running whatever
// happens to the others. docs/launcher.md describes its behaviour.
//
// A program that imports it may be started again by it, as the janitor, and then never reaches main.
package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/launch/binding"
)

// Exit codes that are the launcher's own. Any other is a rank's.
const (
	ExitFailed    = 1
	ExitUsage     = 2
	ExitTimeout   = 110 // as mpirun's
	ExitNoProgram = 127

	exitSignalBase = 128
)

// DefaultGrace is how long ranks have to exit once they have been told to.
const DefaultGrace = 5 * time.Second

// ErrAborted is why a job failed that was aborted, though no rank's exit code shows it.
var ErrAborted = errors.New("the job was aborted")

// Config describes a job. Only Ranks, and Program or Apps, are required.
type Config struct {
	Ranks int
	// Name is the job's. The default is a random one.
	Name string
	// Spares start with the ranks, and are numbered after them. Each failure starts one more, up to Respawns.
	Spares, Respawns int
	// Program is an executable, or a Go package or file to build.
	Program string
	Args    []string
	// Apps, if there are any, take the place of Program and Args. They share out the ranks in order, and spares run the first.
	Apps []App
	// MPI chooses mpiexec's rules for ending the job, and for its exit code.
	MPI bool
	// Env has NAME=VALUE entries to add to the launcher's own environment.
	Env []string
	// Bind gives each rank and spare cores of its own.
	Bind bool

	Transports []string
	LeaseTTL   time.Duration
	// Etcd is a comma-separated list of endpoints. Without it the job gets a private etcd.
	Etcd string

	Faults  []Fault
	Timeout time.Duration
	// Grace is how long ranks have to exit after a signal or an abort. Zero is DefaultGrace.
	Grace time.Duration
	// Signals are those of CatchSignals.
	Signals <-chan os.Signal

	// Stdin goes to rank 0. Stdout and Stderr are written concurrently only if they are different files.
	// Nil ones are empty or discard.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	TagOutput      bool
	// OutputDir, if set, gets each process's output in files of its own, in place of Stdout and Stderr.
	OutputDir string

	readerPatience time.Duration // for tests
}

// Fault is a signal, SIGKILL, SIGTERM or SIGSTOP, to send to a rank some time after the job has formed.
type Fault struct {
	Rank   int
	Signal syscall.Signal
	Delay  time.Duration
}

func (f Fault) String() string {
	flag := "--kill"
	switch f.Signal {
	case syscall.SIGSTOP:
		flag = "--stop"
	case syscall.SIGTERM:
		flag = "--term"
	}
	return fmt.Sprintf("%s %d@%v", flag, f.Rank, f.Delay)
}

// Run runs the job to its end, and returns once all its processes and files are gone. Failed ranks
// show in the exit code and on Stderr. An error means that the job could not start, ran out of time,
// lost output, was aborted or was ended by ctx; the exit code is then never zero.
func Run(ctx context.Context, cfg Config) (exitCode int, err error) {
	if err := cfg.validate(); err != nil {
		return ExitUsage, err
	}
	apps, err := cfg.findApps()
	if err != nil {
		return ExitNoProgram, err
	}
	if err := cfg.checkDescriptors(); err != nil {
		return ExitFailed, err
	}
	if cfg.Env, err = withCheckpoints(cfg.Env); err != nil {
		return ExitUsage, err
	}
	cfg.Grace = cmp.Or(cfg.Grace, DefaultGrace)
	j := &job{Config: cfg, apps: apps, id: "run-" + strings.ToLower(rand.Text()[:16])}
	j.name = cmp.Or(cfg.Name, j.id)
	if cfg.Bind {
		if j.shares, err = binding.Shares(cfg.Ranks + cfg.Spares); err != nil {
			return ExitFailed, fmt.Errorf("cannot bind the ranks: %w", err)
		}
	}
	defer j.release()

	setup, interrupted := untilSignal(ctx, cfg.Signals)
	err = j.prepare(setup)
	if sig := interrupted(); sig != 0 {
		return exitSignalBase + int(sig), nil
	}
	if err != nil {
		return ExitFailed, err
	}
	return supervise(ctx, j)
}

func (c Config) validate() error {
	switch {
	case c.Ranks < 1 || c.Ranks > settings.MaxSize:
		return fmt.Errorf("the number of ranks must be between 1 and %d, not %d", settings.MaxSize, c.Ranks)
	case c.Spares < 0 || c.Spares > settings.MaxSize:
		return fmt.Errorf("the number of spares must be between 0 and %d, not %d", settings.MaxSize, c.Spares)
	case c.Respawns < 0 || c.Respawns > settings.MaxSize:
		return fmt.Errorf("the number of respawns must be between 0 and %d, not %d", settings.MaxSize, c.Respawns)
	case c.Program == "" && len(c.Apps) == 0:
		return errors.New("no program to run")
	case c.Timeout < 0:
		return fmt.Errorf("the timeout %v is negative", c.Timeout)
	}
	for _, f := range c.Faults {
		if f.Rank < 0 || f.Rank >= c.Ranks+c.Spares {
			return fmt.Errorf("%v: the job's ranks are 0 to %d", f, c.Ranks+c.Spares-1)
		}
	}
	return nil
}
