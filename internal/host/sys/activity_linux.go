package sys

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Activity looks at each thread of a local process. It fails if the process has gone.
func (p Process) Activity() (a Activity, err error) {
	dir := fmt.Sprintf("/proc/%d/task/", p.PID)
	threads, err := os.ReadDir(dir)
	if err != nil {
		return a, err
	}
	var states []string
	for _, thread := range threads {
		text, err := os.ReadFile(dir + thread.Name() + "/stat")
		if err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, unix.ESRCH) { // it may just have ended
			return a, err
		}
		states = append(states, parseStat(text).state)
	}
	a = activityOf(states)
	// The times in /proc go in ticks of 10 ms, which is more than a starved process may get in a second.
	var used unix.Timespec
	if err := unix.ClockGettime(cpuClockOf(p.PID), &used); err != nil {
		return a, err
	}
	a.CPUTime = time.Duration(used.Nano())
	if p.Gone() {
		return a, unix.ESRCH
	}
	return a, nil
}

func activityOf(states []string) Activity {
	some := func(state string) bool { return slices.Contains(states, state) }
	// A freezer may show its threads as D too, but then leaves none in an ordinary sleep. Nor does a stop.
	return Activity{Runnable: some("R"), Traced: some("t"), Blocked: some("D") && some("S")}
}

// cpuClockOf is clock_getcpuclockid.
func cpuClockOf(pid int) int32 {
	const schedulerClock = 2
	return ^int32(pid)<<3 | schedulerClock
}
