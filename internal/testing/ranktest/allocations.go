package ranktest

import (
	"runtime"
	"strings"
)

// LibraryAllocations counts the profiled allocations under the library's code, on any goroutine. It
// leaves out the records of blocked goroutines, which the runtime makes until each P has a stock, and the calls
// to etcd, which a rank makes every few seconds whatever it sends.
// It misses some unless runtime.MemProfileRate is 1.
func LibraryAllocations() (total int64) {
	runtime.GC() // publishes the profile
	n, _ := runtime.MemProfile(nil, true)
	records := make([]runtime.MemProfileRecord, 2*n+100)
	n, _ = runtime.MemProfile(records, true)
	for _, record := range records[:n] {
		for frames, more := runtime.CallersFrames(record.Stack()), true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			if frame.Function == "runtime.acquireSudog" || strings.HasSuffix(frame.Function, ".LibraryAllocations") {
				break
			}
			if name, ours := strings.CutPrefix(frame.Function, "github.com/muster-ft/muster/"); ours {
				if !strings.HasPrefix(name, "internal/job/roster.") && !strings.HasPrefix(name, "internal/job/etcdclient.") {
					total += record.AllocObjects
				}
				break
			}
		}
	}
	return total
}

// AllocationsPerRun is testing.AllocsPerRun for LibraryAllocations. That one counts the whole process's, which grow
// with the time that the runs take.
func AllocationsPerRun(runs int, f func()) int {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 1
	f()
	before := LibraryAllocations()
	for range runs {
		f()
	}
	return int(LibraryAllocations()-before) / runs
}
