package sys

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// stat is what the kernel says of a process. It is zero if there is none to be seen.
type stat struct {
	state, started string
	parent         int
}

func statOf(pid int) stat {
	// The first thread has the same values as the process, whose own file qemu-user fakes for each thread.
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/stat", pid))
	return parseStat(text)
}

// parseStat counts fields from the end of the command's name, which may itself hold spaces and brackets.
func parseStat(text []byte) stat {
	const stateField, parentField, startTimeField = 0, 1, 19
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= startTimeField {
		return stat{}
	}
	parent, _ := strconv.Atoi(string(fields[parentField]))
	return stat{state: string(fields[stateField]), started: string(fields[startTimeField]), parent: parent}
}

// Parent returns the id of a process's parent, or zero if there is none to be seen.
func Parent(pid int) int { return statOf(pid).parent }

// ProcessState says when a process started, in the kernel's own terms, and whether a signal has stopped
// it. The time is empty if there is no such process.
func ProcessState(pid int) (started string, stopped bool) {
	s := statOf(pid)
	return s.started, s.state == "T"
}
