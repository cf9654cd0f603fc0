package sys

import (
	"sync"
	"time"
)

// Process identifies an operating-system process in spite of PID reuse and PID namespaces.
type Process struct {
	// Space names the boot and the PID namespace in which PID has a meaning. It is empty if unknown.
	Space string `json:"space,omitempty"`
	PID   int    `json:"pid"`
	// Started is the kernel's start time, in its own units.
	Started string `json:"started,omitempty"`
}

var localSpace = sync.OnceValue(func() string { return Namespace("pid") })

// Identify describes whichever process has the given id now.
func Identify(pid int) Process {
	started, _ := ProcessState(pid)
	if started == "" {
		return Process{PID: pid}
	}
	return Process{Space: localSpace(), PID: pid, Started: started}
}

// Local reports whether p's id means the same to the calling process.
func (p Process) Local() bool { return p.Space != "" && p.Space == localSpace() }

// superseded reports whether another process has p's id now.
func (p Process) superseded() bool {
	now := Identify(p.PID)
	return now.Local() && now != p
}

// Activity is what the kernel shows of a process's threads.
type Activity struct {
	// Runnable says that one is on a core or waits for one, and Traced that a debugger has stopped one.
	Runnable, Traced bool
	// Blocked says that one waits inside the kernel, as for a page or a lock, and that the process is not frozen.
	Blocked bool
	// CPUTime rises whenever one runs, however briefly.
	CPUTime time.Duration
}

// BusySince reports whether the process wants to run, or has run since an earlier look, which may be nil.
func (a Activity) BusySince(earlier *Activity) bool {
	return a.Runnable || a.Blocked || earlier != nil && a.CPUTime > earlier.CPUTime
}
