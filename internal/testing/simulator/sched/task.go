package sched

import (
	"iter"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

// task is a simulated goroutine.
type task struct {
	id       int
	process  *Process
	body     func()
	runner   *runner
	sluggard bool
	blocked  bool
	until    func() bool // nil for a task that waits only for its process to run
	// reporting is set while Stacks asks the task where it is.
	reporting *strings.Builder
}

// runner is the coroutine under a task. Runners are kept, since growing a new stack costs more than most tasks do.
type runner struct {
	task  *task
	next  func() (struct{}, bool)
	yield func(struct{}) bool
}

var idleRunners []*runner

func takeRunner() *runner {
	if last := len(idleRunners) - 1; last >= 0 {
		r := idleRunners[last]
		idleRunners = idleRunners[:last]
		return r
	}
	r := &runner{}
	r.next, _ = iter.Pull(func(yield func(struct{}) bool) {
		for r.yield = yield; ; yield(struct{}{}) {
			r.task.run()
			r.task, idleRunners = nil, append(idleRunners, r)
		}
	})
	return r
}

// unwinding is the panic that takes a task off its runner when the run has ended.
type unwinding struct{}

func (t *task) run() {
	defer func() {
		if cause := recover(); cause != nil && !world.ended {
			Fail("process %d panics: %v\n%s", t.process.PID, cause, debug.Stack())
		}
		t.process.tasks = slices.DeleteFunc(t.process.tasks, func(other *task) bool { return other == t })
	}()
	if !world.ended {
		t.body()
	}
}

func (t *task) resume() {
	if t.runner == nil {
		t.runner = takeRunner()
		t.runner.task = t
	}
	world.current = t
	t.runner.next()
	world.current = nil
}

// suspend ends the running task's step.
func (t *task) suspend() {
	for !world.ended {
		if t.runner.yield(struct{}{}); t.reporting == nil {
			break
		}
		t.reporting.Write(debug.Stack())
	}
	if world.ended {
		panic(unwinding{})
	}
}

func (t *task) canGoOn() bool { return t.until == nil || t.until() }

// Stacks says where each of the process's tasks is. No task may be running.
func (p *Process) Stacks() string {
	var stacks strings.Builder
	for _, t := range p.tasks {
		if t.runner != nil {
			t.reporting = &stacks
			t.resume()
			t.reporting = nil
		}
	}
	return stacks.String()
}

// Go starts a task in the process.
func (p *Process) Go(body func()) {
	world.started++
	t := &task{id: world.started, process: p, body: body}
	t.sluggard = world.Sluggards > 0 && Float64() < world.Sluggards
	if !world.ended {
		p.tasks, world.runnable = append(p.tasks, t), append(world.runnable, t)
	}
}

// Go is the go statement.
func Go(body func()) { Self().Go(body) }

// Go1 is the go statement for a function with an argument.
func Go1[A any](body func(A), a A) { Go(func() { body(a) }) }

// Block waits until a condition holds. It may depend only on the process's own state, or on what comes with a Stir.
func Block(until func() bool) {
	for !until() {
		t := world.current
		t.blocked, t.until = true, until
		t.suspend()
	}
}

// Gosched lets the other tasks run.
func Gosched() {
	world.runnable = append(world.runnable, world.current)
	world.current.suspend()
}

// Preempt is a point at which the running task may lose its core, now and then for milliseconds.
func Preempt() {
	const longOneIn = 32
	switch w := world; {
	case w == nil || w.current == nil || w.ended:
	case !Self().Running():
		Gosched()
	case w.current.sluggard && w.Preemption > 0 && OneIn(8):
		Sleep(Between(100*time.Microsecond, 5*time.Millisecond))
	case w.random.Float64() >= w.Preemption:
	case w.random.IntN(longOneIn) == 0:
		Sleep(Between(10*time.Microsecond, 2*time.Millisecond))
	default:
		Gosched()
	}
}

// Outside calls f as if between two steps, so that it is not preempted. It must not block.
func Outside(f func()) {
	running := world.current
	defer func() { world.current = running }()
	world.current = nil
	f()
}

// Yield is sched_yield, on a busy machine.
func Yield() { Sleep(Between(50*time.Microsecond, 1200*time.Microsecond)) }
