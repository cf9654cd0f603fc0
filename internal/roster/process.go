package roster

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"
)

// Process identifies an operating-system process in spite of PID reuse and PID namespaces.
type Process struct {
	// Space names the boot and the PID namespace in which PID has a meaning. It is empty if unknown.
	Space string `json:"space,omitempty"`
	PID   int    `json:"pid"`
	// Started is the kernel's start time, in clock ticks.
	Started string `json:"started,omitempty"`
}

var localSpace = sync.OnceValue(func() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ""
	}
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + namespace
})

// Identify describes whichever process has the given id now.
func Identify(pid int) Process {
	const startTimeField = 19 // counted from the state, which follows the command's name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startTimeField {
		return Process{PID: pid}
	}
	return Process{Space: localSpace(), PID: pid, Started: string(fields[startTimeField])}
}

// Local reports whether p's id means the same to the calling process.
func (p Process) Local() bool { return p.Space != "" && p.Space == localSpace() }
