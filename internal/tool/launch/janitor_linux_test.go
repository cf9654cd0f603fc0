package launch

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestEitherJanitorEndsOnlyTheGroupsThatItGuards(t *testing.T) {
	for name, kind := range map[string]func([]string) (*exec.Cmd, error){"dormant": dormantJanitor, "wakeful": wakefulJanitor} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			j := &janitor{dir: t.TempDir(), mark: markVariable + "=" + t.TempDir()}
			must(t, j.start(kind))
			guarded := func() *exec.Cmd {
				group := exec.CommandContext(ctx, "sleep", "3600")
				group.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				group.Cancel = func() error { return group.Process.Signal(syscall.SIGTERM) }
				must(t, group.Start())
				j.guard(group.Process.Pid)
				return group
			}
			kept, forgotten := guarded(), guarded()
			j.forget(forgotten.Process.Pid)
			must(t, j.orders.Close()) // as the launcher's death would
			must(t, j.process.Wait())
			cancel()
			for group, want := range map[*exec.Cmd]syscall.Signal{kept: syscall.SIGKILL, forgotten: syscall.SIGTERM} {
				if _ = group.Wait(); group.ProcessState.Sys().(syscall.WaitStatus).Signal() != want {
					t.Errorf("a group ended with %v, want %v", group.ProcessState, want)
				}
			}
			if _, err := os.Stat(j.dir); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the job's directory is still there: %v", err)
			}
		})
	}
}

// Where /bin/sh is bash, a TMOUT in the environment ends its read, and schedulers warn with signals that end a shell.
func TestDormantJanitorWaitsForTheLauncherAlone(t *testing.T) {
	t.Setenv("TMOUT", "0.000001")
	for _, shell := range []string{"sh", "bash"} {
		t.Run(shell, func(t *testing.T) {
			path, err := exec.LookPath(shell)
			if err != nil {
				t.Skip(err)
			}
			j := &janitor{dir: t.TempDir(), mark: markVariable + "=" + t.TempDir()}
			must(t, j.start(func(args []string) (*exec.Cmd, error) {
				command, err := dormantJanitor(args)
				if err == nil {
					command.Path = path
				}
				return command, err
			}))
			defer time.AfterFunc(patience, func() { _ = j.process.Process.Kill() }).Stop()
			// This is more than a pipe holds, so the write ends only if the shell is reading.
			fill := func() error {
				_, err := io.WriteString(j.orders, strings.Repeat(strings.Repeat("0", 1<<10)+"\n", 80))
				return err
			}
			err = fill()
			for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU} {
				err = errors.Join(err, j.process.Process.Signal(sig))
			}
			if err = errors.Join(err, fill(), j.orders.Close(), j.process.Wait()); err != nil {
				t.Errorf("the janitor did not wait for the end of its orders: %v", err)
			}
		})
	}
}
