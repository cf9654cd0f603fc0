package sys

import (
	"os"
	"os/exec"
	"testing"
)

func TestGoneNeedsTheKernelsWord(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "600")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	p := Identify(child.Process.Pid)
	earlier, elsewhere := p, p
	earlier.Started += "0"
	elsewhere.Space += "elsewhere"
	if p.Gone() || !earlier.Gone() {
		t.Errorf("gone: the live process %v, and another that had its id %v", p.Gone(), earlier.Gone())
	}
	if err := child.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if !p.AwaitExit(t.Context()) || !p.Gone() {
		t.Error("a zombie has not gone")
	}
	_ = child.Wait() // it was killed
	if !p.Gone() || elsewhere.Gone() {
		t.Errorf("gone: the reaped process %v, and one with its id on another host %v", p.Gone(), elsewhere.Gone())
	}
}

func TestIdentifyTellsProcessesApart(t *testing.T) {
	self := Identify(os.Getpid())
	if !self.Local() || self.Started == "" || self != Identify(os.Getpid()) {
		t.Fatalf("this process is %+v", self)
	}
	if self.Space += "elsewhere"; self.Local() || Identify(-1).Local() {
		t.Fatal("a process that is not here passed for local")
	}
}
