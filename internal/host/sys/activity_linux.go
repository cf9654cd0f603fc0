package sys

import (
	"fmt"
	"os"
)

// Activity looks at each thread of a process. It reports false if there is no such process to be seen from here.
func (p Process) Activity() (a Activity, seen bool) {
	if !p.Local() || statOf(p.PID).started != p.Started {
		return a, false
	}
	dir := fmt.Sprintf("/proc/%d/task/", p.PID)
	threads, err := os.ReadDir(dir)
	for _, thread := range threads {
		text, _ := os.ReadFile(dir + thread.Name() + "/stat") // it may just have ended
		s := parseStat(text)
		a.CPUTime += s.cpuTime
		a.Runnable = a.Runnable || s.state == "R"
		a.Traced = a.Traced || s.state == "t"
	}
	return a, err == nil
}
