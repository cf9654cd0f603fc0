// Package sched stands in for Go's runtime in the simulator: goroutines, time, locks, channels and chance.
//
// Goroutines are tasks that run one at a time, in an order that a seed decides. Each belongs to a simulated
// process, which can be frozen or killed between any two steps. A step is what a task does until it blocks or is
// preempted. Package translate turns ordinary Go into calls of this package. One World runs at a time.
package sched

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// stepTime is what each step and each reading of the clock costs, so that a loop which waits for a time ends.
const stepTime = 2 * time.Microsecond

// World is one simulated run.
type World struct {
	// Preemption is the chance that a task loses its core at a lock, a channel or a system call.
	Preemption float64
	// Sluggards is the chance that a new task is one which loses its core often and for long, so that the others overtake it.
	Sluggards float64
	// AfterStep, if set, is called between steps.
	AfterStep func()
	// Parallel gives each process a core of its own. Otherwise all share one, and every step holds up every process.
	Parallel bool
	// A Run gives up once Steps is past MostSteps.
	Steps, MostSteps int

	random    *rand.Rand
	now       time.Duration
	timers    timers
	processes []*Process
	hosts     map[int][]*Process
	stirred   []*Process // whose blocked tasks may be able to go on
	runnable  []*task
	current   *task
	started   int
	serials   map[any]int // of map keys that have no order
	digest    uint64
	failure   error
	ended     bool
}

var world *World

// New begins a run, which lasts until End.
func New(seed uint64) *World {
	// The longest sound runs of a few ranks take a thirtieth of this. Ranks that dial and fail without end would take
	// many real minutes to use up the time.
	const mostSteps = 1_000_000
	world = &World{MostSteps: mostSteps, random: rand.New(rand.NewPCG(seed, 0)), hosts: map[int][]*Process{}, serials: map[any]int{}}
	return world
}

// ErrUnfinished is the result of a Run whose time is up, or in which nothing can happen any more.
var ErrUnfinished = errors.New("the run has not finished")

// Run goes on until done, a failure, or the end of the time or of the steps.
func (w *World) Run(patience time.Duration, done func() bool) error {
	for end := w.now + patience; w.failure == nil && !done(); {
		w.fireTimers()
		w.wakeTasks()
		switch {
		case w.now > end, w.Steps > w.MostSteps, len(w.runnable) == 0 && len(w.timers) == 0 && !done():
			return ErrUnfinished
		case len(w.runnable) > 0:
			w.step()
		case len(w.timers) > 0 && !done():
			w.now = max(w.now, w.timers[0].at)
		}
	}
	return w.failure
}

func (w *World) wakeTasks() {
	for _, p := range w.stirred {
		p.stirred = false
		for _, t := range p.tasks {
			if p.Running() && t.blocked && t.canGoOn() {
				t.blocked, w.runnable = false, append(w.runnable, t)
			}
		}
	}
	w.stirred = w.stirred[:0]
}

func (w *World) step() {
	i, last := w.random.IntN(len(w.runnable)), len(w.runnable)-1
	t := w.runnable[i]
	w.runnable[i], w.runnable = w.runnable[last], w.runnable[:last]
	if !t.process.Running() {
		t.blocked, t.until = true, nil
		return
	}
	if w.Parallel {
		w.stepOnOwnCore(t)
	} else {
		w.runStep(t)
	}
}

// stepOnOwnCore charges the step's time to its process alone, whose clock may run a little ahead of the world's.
func (w *World) stepOnOwnCore(t *task) {
	const mostAhead = 10 * stepTime
	p, now := t.process, w.now
	if ahead := p.busyUntil - now; ahead > mostAhead {
		Schedule(ahead, func() { w.runnable = append(w.runnable, t) })
		return
	}
	w.now = max(now, p.busyUntil)
	w.runStep(t)
	p.busyUntil, w.now = w.now, now
}

func (w *World) runStep(t *task) {
	w.Steps++
	w.now += stepTime
	Fold(uint64(t.id)<<44 ^ uint64(w.now))
	t.resume()
	t.process.Stir()
	if w.AfterStep != nil {
		w.AfterStep()
	}
}

// End unwinds every task that is left.
func (w *World) End() {
	w.ended = true
	for _, p := range w.processes {
		for len(p.tasks) > 0 {
			p.tasks[0].resume()
		}
	}
	world = nil
}

// Digest sums up every step so far, and all that was given to Fold. Equal runs have equal digests.
func (w *World) Digest() uint64 { return w.digest }

// Fold adds to the digest.
func Fold(n uint64) {
	const prime = 0x100000001b3
	world.digest = (world.digest ^ n ^ world.digest>>32) * prime
}

// Fail ends the run after this step. The first failure stands.
func Fail(format string, args ...any) {
	if world.failure == nil && !world.ended {
		world.failure = fmt.Errorf("at %v: %w", world.now, fmt.Errorf(format, args...))
	}
}

// Bug names the planted bug that is switched on, if any.
var Bug string
