package sys

import (
	"os"
	"slices"
)

// DescendsFrom reports whether a process is this one's parent, or an ancestor of that.
func DescendsFrom(ancestor int) bool {
	// A /proc of another PID namespace can lead in a circle.
	var line []int
	for pid := os.Getppid(); pid > 0 && !slices.Contains(line, pid); pid = Parent(pid) {
		line = append(line, pid)
	}
	return slices.Contains(line, ancestor)
}
