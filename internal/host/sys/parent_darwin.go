package sys

import "golang.org/x/sys/unix"

// Parent returns the id of a process's parent, or zero if there is none to be seen.
func Parent(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(info.Eproc.Ppid)
}
