package sweep

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

func processes() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		if pid := int(all[i].Proc.P_pid); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// environment skips the count of arguments, the padded path and the arguments, which for a janitor
// include the mark. macOS withholds the environment of its own protected programs.
func environment(pid int) []string {
	const countSize = 4
	area, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(area) < countSize {
		return nil
	}
	_, rest, _ := strings.Cut(string(area[countSize:]), "\x00")
	entries := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return entries[min(int(binary.NativeEndian.Uint32(area)), len(entries)):]
}
