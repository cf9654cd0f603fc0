package heartbeat

import (
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/host/sys"
)

func TestALocalProcessIsExcusedUnlessItIsFrozen(t *testing.T) {
	busy := exec.Command("sh", "-c", "while :; do :; done")
	if err := busy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = busy.Process.Kill()
		_ = busy.Wait()
	})
	process := sys.Identify(busy.Process.Pid)
	d := peers{read: map[int]*peer{0: {card: card{Process: process}}, 1: {card: card{Process: sys.Process{Space: "other", PID: process.PID}}}}}
	for _, step := range []struct {
		signal  syscall.Signal
		excused bool
	}{{syscall.SIGSTOP, false}, {syscall.SIGCONT, true}, {syscall.SIGSTOP, false}, {syscall.SIGKILL, true}} {
		if err := busy.Process.Signal(step.signal); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(time.Minute); d.Excused(0) != step.excused; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("after %q, excused is not %v", step.signal, step.excused)
			}
		}
		if d.Excused(1) {
			t.Fatal("a process in another namespace was excused")
		}
	}
}
