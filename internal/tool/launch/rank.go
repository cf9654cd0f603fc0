package launch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/tool/launch/binding"
)

// rank is a child process and its process group. The member, the process that calls Init, is the
// child itself or, if the child is a wrapper, one of its descendants.
type rank struct {
	number     int
	pid        int
	share      binding.Share // of the cores, if it is bound
	relays     []*relay
	exited     chan struct{}      // closed once status is set
	status     syscall.WaitStatus // of the child
	registered chan seat          // carries it to the rank's watcher
	exitedAt   time.Time
	spare      bool
	spawned    bool        // a spare that a rank has asked for
	killed     atomic.Bool // by us
	inGrace    atomic.Bool // it has been told to end, as all its processes have

	// The rest belongs to the supervisor's loop.
	member   sys.Process // zero until it has registered
	verdict  fault.Cause // zero without one
	seat     int         // its member's number, once it is done
	admitted bool        // of a spare
	mourned  bool        // its failure has had its respawn
	// convictedAt is its verdict's revision in etcd, or zero.
	convictedAt int64
	diedAt      time.Duration // of the member, by the log of deaths; zero if it was not seen
	followed    bool          // it has said that it exits because of another's failure
	suspended   bool          // with the whole job
	stopped     bool          // by us
	// interrupted says that it was running when the whole job was told to end.
	interrupted bool
	done        bool
}

// seat is a process's place in the roster. A spare's member number is not its number here.
type seat struct {
	member int
	roster.Slot
}

func (r *rank) String() string {
	if r.spawned {
		return fmt.Sprint("spawned process ", r.number)
	}
	if r.spare {
		return fmt.Sprint("spare ", r.number)
	}
	return fmt.Sprint("rank ", r.number)
}

func (r *rank) unused() bool { return r.spare && !r.admitted }

func (s *supervisor) startRank(number int) (*rank, error) {
	j := s.job
	r := &rank{number: number, exited: make(chan struct{}), registered: make(chan seat, 1), spare: number >= j.Ranks}
	r.spawned = j.spawner.has(number)
	child := j.command(number)
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var childEnds []*os.File
	defer func() {
		for _, end := range childEnds {
			_ = end.Close()
		}
	}()
	tag := ""
	if j.TagOutput {
		tag = fmt.Sprintf("[%d] ", number)
	}
	for i, shared := range []*sink{s.stdout, s.stderr} {
		to, err := s.sinkFor(r, shared, []string{".out", ".err"}[i])
		if err != nil {
			return nil, err
		}
		relay, end, err := startRelay(to, tag)
		if err != nil {
			return nil, err
		}
		r.relays, childEnds = append(r.relays, relay), append(childEnds, end)
	}
	child.Stdout, child.Stderr = childEnds[0], childEnds[1]

	if file, isFile := j.Stdin.(*os.File); number == 0 && isFile {
		// Outside the foreground group, reading its controlling terminal would stop the rank.
		// Once detached from it, the rank reads it like any other file.
		child.Stdin = file
		if _, controlling := isTerminal(file); controlling {
			child.SysProcAttr = detachedGroup()
		}
	} else if number == 0 && j.Stdin != nil {
		end, err := pipeFrom(j.Stdin)
		if err != nil {
			return nil, err
		}
		child.Stdin, childEnds = end, append(childEnds, end)
	}

	if err := j.startChild(child, r); err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, err
	}
	r.pid = child.Process.Pid
	j.janitor.guard(r.pid)
	j.yieldToLauncher(r)
	go func() {
		defer close(r.exited)
		if _ = child.Wait(); child.ProcessState != nil {
			r.status, _ = child.ProcessState.Sys().(syscall.WaitStatus)
		}
		r.exitedAt = time.Now()
	}()
	return r, nil
}

func (j *job) startChild(child *exec.Cmd, r *rank) error {
	if j.Bind && !r.spawned {
		r.share = j.nextShare
		if r.number < len(j.shares) {
			r.share = j.shares[r.number]
		}
		return r.share.Start(child)
	}
	return child.Start()
}

// pipeFrom does what os/exec would, except that nothing waits for a reader that never ends.
func pipeFrom(input io.Reader) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(writer, input)
		_ = writer.Close()
	}()
	return reader, nil
}

func (r *rank) joined() bool  { return r.member.PID != 0 }
func (r *rank) wrapped() bool { return r.joined() && !r.isChild(r.member) }

func (r *rank) isChild(p sys.Process) bool { return p.Local() && p.PID == r.pid }

// fenced says that the job convicted the rank while its process was running. One that left chose to.
func (r *rank) fenced() bool {
	return r.verdict.Valid() && r.verdict != fault.Exited && r.verdict != fault.Left
}

// signal reaches each of the rank's processes once.
func (r *rank) signal(sig syscall.Signal) {
	if r.done {
		return
	}
	if r.wrapped() {
		if group, err := syscall.Getpgid(r.member.PID); err == nil && group != r.pid {
			signalProcess(r.member, sig)
		}
	}
	_ = syscall.Kill(-r.pid, sig)
}

func (r *rank) kill() {
	if !r.done {
		r.killed.Store(true)
	}
	r.signal(syscall.SIGKILL)
}

// terminate asks the rank to end.
func (r *rank) terminate(sig syscall.Signal) {
	// A shell outlives its program at a typed signal, and what it has put in the background ignores one.
	if !typed(sig) {
		r.inGrace.Store(true)
	}
	r.signal(sig)
	r.signal(syscall.SIGCONT) // a stopped process would not act on it
}

// signalMember spares a wrapper and the program's helpers, once it is known which process the program is.
func (r *rank) signalMember(sig syscall.Signal) {
	if r.member.Local() {
		signalProcess(r.member, sig)
	} else {
		r.signal(sig)
	}
}

// stop spares a wrapper, so that continuing the member alone lets the rank run to its end.
func (r *rank) stop() {
	r.stopped = true
	r.signalMember(syscall.SIGSTOP)
}

func isStopped(pid int) bool {
	_, stopped := sys.ProcessState(pid)
	return stopped
}

// stuck says that the rank is of no more use to the job and may never exit by itself.
func (r *rank) stuck() bool {
	pid := r.pid
	if r.member.Local() {
		pid = r.member.PID
	}
	return r.fenced() || r.stopped && isStopped(pid)
}
