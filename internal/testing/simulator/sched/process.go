package sched

import (
	"context"
	"strconv"
	"time"
)

// Process is a simulated process: some tasks, with package variables of their own.
type Process struct {
	PID, Host int

	frozen, dead bool
	stirred      bool
	noticePosted bool
	busyUntil    time.Duration // in a Parallel world
	tasks        []*task
	locals       map[any]any // by the address of the variable that each stands for
	atExit       []func()
}

// Start makes a process, which exits when main returns.
func (w *World) Start(host int, main func()) *Process {
	p := &Process{PID: len(w.processes) + 1, Host: host, locals: map[any]any{}}
	w.processes, w.hosts[host] = append(w.processes, p), append(w.hosts[host], p)
	p.Go(func() {
		main()
		p.Kill()
	})
	return p
}

// Self returns the process of the running task.
func Self() *Process { return world.current.process }

// Running reports that the process is neither frozen nor dead.
func (p *Process) Running() bool { return !p.frozen && !p.dead }

// Dead reports that the process has exited or been killed.
func (p *Process) Dead() bool { return p.dead }

// Freeze stops every task where it is. One that is running goes on to its next Preempt.
func (p *Process) Freeze() { p.frozen = true }

// Wake undoes Freeze.
func (p *Process) Wake() {
	p.frozen = false
	p.Stir()
}

// Kill is a Freeze for good, after which the kernel cleans up.
func (p *Process) Kill() {
	if p.dead || world.ended {
		return
	}
	p.dead = true
	for _, cleanUp := range p.atExit {
		cleanUp()
	}
	// Other hosts hear of it only through the network.
	for _, other := range world.hosts[p.Host] {
		other.Stir()
	}
}

// AtExit adds to what the kernel does when the process has gone.
func (p *Process) AtExit(cleanUp func()) { p.atExit = append(p.atExit, cleanUp) }

// Stir has the conditions of the process's blocked tasks tested again. Whoever changes one from outside calls it.
func (p *Process) Stir() {
	if !p.stirred {
		p.stirred, world.stirred = true, append(world.stirred, p)
	}
}

// Tasks counts those that have not returned.
func (p *Process) Tasks() int { return len(p.tasks) }

// Local returns the running process's copy of a package variable.
func Local[T any](variable *T) *T {
	if world == nil || world.current == nil {
		return variable
	}
	own, ok := Self().locals[variable].(*T)
	if !ok {
		own = new(*variable)
		Self().locals[variable] = own
	}
	return own
}

// What follows answers the questions that a process asks its kernel.

// Getpid is os.Getpid.
func Getpid() int { return Self().PID }

// Hostname is os.Hostname.
func Hostname() (string, error) { return Namespace(), nil }

// Namespace is equal for the processes of one host.
func Namespace() string { return "host" + strconv.Itoa(Self().Host) }

// Exited reports whether the process with this id has gone.
func Exited(pid int) bool { return world.processes[pid-1].dead }

// AwaitExit reports whether it goes before ctx ends.
func AwaitExit(ctx context.Context, pid int) bool {
	Block(func() bool { return Exited(pid) || ctx.Err() != nil })
	return Exited(pid)
}

// GOMAXPROCS is runtime.GOMAXPROCS. Both one thread and several occur.
func GOMAXPROCS(int) int { return 1 + Self().PID%2 }
