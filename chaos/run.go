package chaos

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/pml"
)

type outcome struct {
	killed []int
	sent   []int // by rank
	err    error
}

// process stands for one rank's process.
type process struct {
	number   int
	hosts    []int
	registry *registry
	cancel   context.CancelCauseFunc
	engine   atomic.Pointer[pml.Engine]

	killAfter int64 // negative for never
	sent      atomic.Int64
	dead      atomic.Bool

	stage atomic.Pointer[string] // nil once it has finished
	err   error
}

var errHung = fmt.Errorf("%w: the run hung", fault.ErrAborted)

func (c *config) run() outcome {
	registry := newRegistry(c.ranks, c.spares)
	processes := make([]*process, c.processes())
	var running sync.WaitGroup
	var firstFailure atomic.Pointer[process]
	for number := range processes {
		ctx, cancel := context.WithCancelCause(context.Background())
		defer cancel(nil)
		p := &process{number: number, hosts: c.hosts, registry: registry, cancel: cancel, killAfter: -1}
		if after, ok := c.kills[number]; ok {
			p.killAfter = int64(after)
		}
		p.enter("Init")
		processes[number] = p
		running.Go(func() { p.main(ctx, c, func() { firstFailure.CompareAndSwap(nil, p) }) })
	}
	finished := make(chan struct{})
	go func() {
		running.Wait()
		close(finished)
	}()

	var result outcome
	result.err = c.watch(processes, finished)
	if result.err != nil {
		// A survivor's error is the likelier cause of a hang that follows it.
		if p := firstFailure.Load(); p != nil {
			result.err = errors.Join(p.err, result.err)
		}
		c.abandon(processes, finished)
	} else if p := firstFailure.Load(); p != nil {
		result.err = p.err
	}
	for _, p := range processes {
		result.sent = append(result.sent, int(p.sent.Load()))
		if p.dead.Load() {
			result.killed = append(result.killed, p.number)
		}
	}
	for _, check := range c.checks {
		if result.err == nil {
			result.err = check(result.killed)
		}
	}
	return result
}

// watch waits for the ranks to finish, or to hang.
func (c *config) watch(processes []*process, finished <-chan struct{}) error {
	const looksPerPatience, patiencesPerRun = 10, 12
	ticker := time.NewTicker(max(c.patience/looksPerPatience, time.Millisecond))
	defer ticker.Stop()
	var traffic int64
	for looks, quiet := 0, 0; quiet < looksPerPatience && looks < looksPerPatience*patiencesPerRun; looks++ {
		select {
		case <-finished:
			return nil
		case <-ticker.C:
		}
		before := traffic
		traffic = 0
		for _, p := range processes {
			traffic += p.sent.Load()
		}
		quiet++
		if traffic != before {
			quiet = 0
		}
	}
	report := "the run hangs:"
	for _, p := range processes {
		if stage := p.stage.Load(); stage != nil {
			report += fmt.Sprintf(" rank %d is in %s;", p.number, *stage)
		}
	}
	return errors.New(report[:len(report)-1])
}

// abandon ends a run that has hung. A body that ignores both errors and its context is left behind.
func (c *config) abandon(processes []*process, finished <-chan struct{}) {
	for _, p := range processes {
		p.cancel(errHung)
		p.registry.end(errHung)
		if e := p.engine.Load(); e != nil {
			e.Lock()
			e.End(errHung)
			e.Unlock()
		}
	}
	select {
	case <-finished:
	case <-time.After(c.patience):
	}
}

// onThisHost chooses shared memory, or loopback where there is none.
func onThisHost(cfg *comm.Config) error {
	cfg.Transports = []string{"shm"}
	if runtime.GOOS != "linux" {
		cfg.Transports, cfg.Interfaces = []string{"tcp"}, []string{sys.Loopback}
	}
	return nil
}

func (p *process) enter(stage string) { p.stage.Store(&stage) }

// main is the life of a rank. It calls failed after setting p.err, and before the others can notice.
func (p *process) main(ctx context.Context, c *config, failed func()) {
	defer p.stage.Store(nil)
	var job *ft.Job
	err := errors.New("its goroutine was ended, as by t.Fatal")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		if err != nil && !p.dead.Load() {
			p.err = fmt.Errorf("rank %d: %w", p.number, err)
			failed()
		}
		if job != nil {
			_ = job.Leave(ctx) // the registry cannot fail
		} else if p.err != nil {
			p.registry.end(errHung) // or the others would wait in Init
		}
	}()

	job, initErr := ft.Init(ctx, ft.WithJob("chaos", p.number, c.ranks), onThisHost, p.configure)
	if initErr != nil {
		// A spare that was never needed is not to blame for how the job ended.
		if err = initErr; p.number >= c.ranks && (errors.Is(err, ft.ErrJobDone) || errors.Is(err, ft.ErrAborted) || errors.Is(err, ft.ErrProcFailed)) {
			err = nil
		}
		return
	}
	if p.number < c.ranks {
		p.linkVictims(c)
	}
	if e := p.engine.Load(); p.killAfter == 0 {
		e.Lock()
		p.die()
		e.Unlock()
	}
	p.enter("the body")
	if err = c.body(ctx, job); err != nil {
		return
	}
	endedItself := job.Context().Err() != nil
	if !endedItself {
		p.enter("Close")
		if err = job.Close(ctx); errors.Is(err, ft.ErrAborted) {
			err = nil // the bodies that saw it have judged it
		}
	}
	// A body may close early on purpose, but hardly only when another rank has died.
	if err == nil && p.wasStillNeeded() && (!endedItself || len(c.kills) > 0) {
		err = errors.New("it finished while another rank still needed it; does the body end with an agreement?")
	}
}

func (p *process) wasStillNeeded() bool {
	e := p.engine.Load()
	e.Lock()
	defer e.Unlock()
	return errors.Is(e.Err(), fault.Fenced{Cause: fault.Left})
}

// linkVictims links each doomed rank to all the others before any body starts. Whether a victim's
// last messages arrive would otherwise depend on a race between their link and its verdict.
func (p *process) linkVictims(c *config) {
	if e := p.engine.Load(); p.killAfter >= 0 {
		e.Lock()
		for other := range c.ranks {
			if _, doomed := c.kills[other]; !doomed || other < p.number {
				e.Control().Connect(other)
			}
		}
		e.Unlock()
	}
	spared := c.ranks
	for rank := range c.kills {
		if rank < c.ranks {
			spared--
		}
	}
	p.registry.awaitLinkEnds(c.ranks*(c.ranks-1) - spared*(spared-1))
}

func (p *process) configure(cfg *comm.Config) error {
	cfg.Hooks.Enrol, cfg.Hooks.Started, cfg.Hooks.Wrap, cfg.Hooks.Hosts = p.registry.enrol, p.engine.Store, p.wrap, p.hosts
	// The algorithms, and so the points of death, must not depend on the machine.
	cfg.Hooks.Cores = 1
	if p.hosts != nil {
		cfg.Hooks.Cores = math.MaxInt
	}
	return nil
}

// die is called with the engine's lock held.
func (p *process) die() {
	e, cause := p.engine.Load(), fault.Fenced{Cause: fault.Exited}
	if e.Err() == nil {
		p.dead.Store(true)
		e.Control().EndSoon(cause)
		p.registry.convict(p.number, fault.Verdict{Member: p.number, Cause: cause.Cause})
		p.cancel(cause)
	}
}
