package launch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/muster-ft/muster/internal/tool/launch/sweep"
)

// markVariable is inherited by all that a rank starts, even what leaves its process group.
const markVariable = "MUSTER_LAUNCH"

// janitor is a second process that removes the job's processes and files if the launcher is killed.
// It learns of that from the end of a pipe, on which it is also told the ranks' process groups.
type janitor struct {
	dir     string // for all the job's files
	mark    string // an environment entry
	process *exec.Cmd
	orders  io.WriteCloser
}

// hireJanitor starts the janitor before it makes the directory, so that no moment is unguarded.
func hireJanitor(id string) (*janitor, error) {
	dir, err := filepath.Abs(filepath.Join(os.TempDir(), "muster-"+id))
	if err != nil {
		return nil, err
	}
	j := &janitor{dir: dir, mark: markVariable + "=" + id}
	if j.start(dormantJanitor) != nil {
		err = j.start(wakefulJanitor)
	}
	if err != nil {
		return nil, fmt.Errorf("start the job's janitor: %w", err)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		j.stop()
		return nil, fmt.Errorf("make the job's temporary directory: %w", err)
	}
	return j, nil
}

// dormancy keeps a variable for each group until the launcher has gone, and only then starts the janitor, from descriptor 3.
// Schedulers warn every process of a job with these signals. In bash, an exported TMOUT would end the read.
const dormancy = `trap '' TERM INT QUIT HUP USR1 USR2 ALRM XCPU; unset TMOUT IFS; ` +
	`while read -r one; do case $one in -*) unset "guarded_${one#-}";; *) eval "guarded_$one=1";; esac; done; ` +
	`set | while IFS== read -r name _; do case $name in guarded_*) echo "${name#guarded_}";; esac; done | /proc/self/fd/3 "$@"`

// dormantJanitor waits as a shell, which starts in a third of the time that this program takes.
func dormantJanitor(args []string) (*exec.Cmd, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{Path: "/bin/sh", Args: append([]string{"sh", "-c", dormancy, "sh"}, args...), ExtraFiles: []*os.File{self}}, nil
}

// wakefulJanitor is for a system with no shell, or no /proc.
func wakefulJanitor(args []string) (*exec.Cmd, error) {
	self, err := ownExecutable()
	return exec.Command(self, args...), err
}

func (j *janitor) start(command func(args []string) (*exec.Cmd, error)) (err error) {
	if j.process, err = command([]string{sweep.Name, j.dir, j.mark}); err != nil {
		return err
	}
	for _, file := range j.process.ExtraFiles {
		defer func() { _ = file.Close() }()
	}
	// Neither the terminal's signals nor an enclosing launcher's sweep may reach it.
	j.process.Dir, j.process.Env = "/", append(os.Environ(), markVariable+"=")
	j.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if j.orders, err = j.process.StdinPipe(); err != nil {
		return err
	}
	return j.process.Start()
}

func (j *janitor) guard(group int) { _, _ = fmt.Fprintln(j.orders, group) }

// forget is for a group that has gone, whose number a stranger may get next.
func (j *janitor) forget(group int) { _, _ = fmt.Fprintln(j.orders, -group) }

// dismiss is for a launcher that has ended the job's processes itself.
func (j *janitor) dismiss() {
	_ = os.RemoveAll(j.dir)
	j.stop()
}

func (j *janitor) stop() {
	_ = j.process.Process.Kill()
	_ = j.process.Wait()
}
