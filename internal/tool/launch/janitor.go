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
	self, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	j := &janitor{dir: dir, mark: markVariable + "=" + id}
	j.process = &exec.Cmd{
		Path: self,
		Args: []string{sweep.Name, j.dir, j.mark},
		Dir:  "/",
		// Neither the terminal's signals nor an enclosing launcher's sweep may reach it.
		Env:         append(os.Environ(), markVariable+"="),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if j.orders, err = j.process.StdinPipe(); err == nil {
		err = j.process.Start()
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
