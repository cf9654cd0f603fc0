// Package usage measures what the calling process holds, on Linux.
package usage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
)

// Usage is one process's at one moment.
type Usage struct {
	Heap, Goroutines, Descriptors, Mappings int
	// Read is how many bytes the process has read so far, from files and sockets, and CPU the time that it has used.
	Read int
	CPU  time.Duration
}

// Measure collects the garbage first.
func Measure() (Usage, error) {
	var u Usage
	traffic, ioErr := os.ReadFile("/proc/self/io")
	_, scanErr := fmt.Sscanf(string(traffic), "rchar: %d", &u.Read)
	runtime.GC()
	runtime.GC() // a sync.Pool lets go at the second
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	files, filesErr := os.ReadDir("/proc/self/fd")
	mappings, mapsErr := os.ReadFile("/proc/self/maps")
	var times syscall.Rusage
	timesErr := syscall.Getrusage(syscall.RUSAGE_SELF, &times)
	u.Heap, u.Goroutines, u.Descriptors, u.Mappings = int(memory.HeapAlloc), runtime.NumGoroutine(), len(files), bytes.Count(mappings, []byte("\n"))
	u.CPU = time.Duration(times.Utime.Nano() + times.Stime.Nano())
	return u, errors.Join(ioErr, scanErr, filesErr, mapsErr, timesErr)
}

// Sample is what the ranks of program churn hold at the start of a round.
type Sample struct {
	Round int
	Etcd  string
	// First began the job, and Elder is its first spare. Both live throughout. Newest has just been admitted.
	First, Elder, Newest Usage
}
