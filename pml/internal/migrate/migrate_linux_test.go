package migrate

import (
	"math"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAThreadKeepsItsCores(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		t.Fatal(err)
	}
	moveWithin(&before)
	if err := unix.SchedGetaffinity(0, &after); err != nil || after != before {
		t.Errorf("the cores were %v, and are %v: %v", before, after, err)
	}
}

func TestRunningThreadsAreCounted(t *testing.T) {
	if runsAtMost(0) || !runsAtMost(math.MaxInt32) {
		t.Error("the count is not between this thread alone and any number")
	}
}

func TestLeavingACoreAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(20, LeaveSharedCore); n > 0 {
		t.Errorf("it allocates %v times", n)
	}
}
