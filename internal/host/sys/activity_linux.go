package sys

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Activity looks at each thread of a local process. It fails if the process has gone.
func (p Process) Activity() (a Activity, err error) {
	dir := fmt.Sprintf("/proc/%d/task/", p.PID)
	threads, err := os.ReadDir(dir)
	if err != nil {
		return a, err
	}
	for _, thread := range threads {
		text, err := os.ReadFile(dir + thread.Name() + "/stat")
		if err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, unix.ESRCH) { // it may just have ended
			return a, err
		}
		s := parseStat(text)
		a.CPUTime += s.cpuTime
		a.Runnable = a.Runnable || s.state == "R"
		a.Traced = a.Traced || s.state == "t"
	}
	if p.Gone() {
		return a, unix.ESRCH
	}
	return a, nil
}
