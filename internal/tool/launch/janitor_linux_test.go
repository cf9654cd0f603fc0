package launch

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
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
