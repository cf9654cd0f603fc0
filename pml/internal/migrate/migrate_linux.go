package migrate

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// LeaveSharedCore is for a thread that shares its core. It moves the thread to another, if the machine has no more
// to run than this thread has cores, so that one of them is idle. The kernel would take milliseconds to see that.
func LeaveSharedCore() {
	// Among more cores a blind move would mostly miss the idle one, and might leave the memory behind.
	const fewCores = 4
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) == nil && allowed.Count() > 1 && allowed.Count() <= fewCores && runsAtMost(allowed.Count()) {
		moveWithin(&allowed)
	}
}

// moveWithin moves a locked thread to another of its cores, and leaves it all of them.
func moveWithin(allowed *unix.CPUSet) {
	var core uint32
	_, _ = unix.RawSyscallNoError(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	others := *allowed
	others.Clear(int(core))
	if unix.SchedSetaffinity(0, &others) == nil {
		_ = unix.SchedSetaffinity(0, allowed) // a superset of what has just been accepted
	}
}

// runsAtMost reports that no more than so many threads are running or ready to, on the whole machine.
func runsAtMost(threads int) bool {
	text, _ := os.ReadFile("/proc/loadavg") // without it nothing is scanned
	var average float64
	var running int
	_, err := fmt.Sscanf(string(text), "%f %f %f %d/", &average, &average, &average, &running)
	return err == nil && running <= threads
}
