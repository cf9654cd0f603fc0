package sys

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// Parent returns the id of a process's parent, or zero if there is none to be seen.
func Parent(pid int) int {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]) // the state, and then the parent
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(string(fields[1]))
	return parent
}
