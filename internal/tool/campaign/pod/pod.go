// Package pod is what runs inside the rank containers of muster chaos, round the ranks themselves.
package pod

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// Inputs is the image's directory of files that a program finds in its working directory.
	Inputs = "/inputs"

	// quitTimeout is the time that a program has to print its goroutines.
	quitTimeout = 2 * time.Second
	pollPeriod  = 20 * time.Millisecond
)

var errNoMachine = errors.New("the host has not given this container its boot id")

// Supervise runs a program in a new directory, and returns its status as a shell would. The end of
// standard input ends the program with SIGQUIT, since Docker passes no signal to what it has exec'd.
func Supervise(argv []string) (status int, err error) {
	dir, err := os.MkdirTemp("", "work")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	inputs, _ := os.ReadDir(Inputs) // there may be none
	for _, input := range inputs {
		if err := os.Symlink(filepath.Join(Inputs, input.Name()), filepath.Join(dir, input.Name())); err != nil {
			return 0, err
		}
	}

	ctx, quit := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		quit()
	}()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }, quitTimeout
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // its children must not meet the next run
	if wait, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return 128 + int(wait.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}
