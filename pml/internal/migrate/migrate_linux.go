package migrate

import (
	"bytes"
	"runtime"
	"strconv"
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
// It allocates nothing, since it is called in the middle of an exchange.
func runsAtMost(threads int) bool {
	path := []byte("/proc/loadavg\x00")
	fd, _, errno := unix.Syscall(unix.SYS_OPENAT, 0, uintptr(unsafe.Pointer(&path[0])), unix.O_RDONLY|unix.O_CLOEXEC)
	if errno != 0 {
		return false
	}
	var line [96]byte // as in "0.07 0.08 0.03 2/143 1740"
	n, _ := unix.Read(int(fd), line[:])
	_ = unix.Close(int(fd))
	upToCount, _, _ := bytes.Cut(line[:max(n, 0)], []byte("/"))
	running, err := strconv.Atoi(string(upToCount[bytes.LastIndexByte(upToCount, ' ')+1:]))
	return err == nil && running <= threads
}
