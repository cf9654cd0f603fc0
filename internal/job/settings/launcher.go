package settings

import (
	"os"
	"strconv"

	"github.com/muster-ft/muster/internal/host/sys"
)

// launcher finds the process that started this host's ranks: muster run, or else a scheduler's agent.
func launcher() int {
	if pid, err := strconv.Atoi(Variable("MUSTER_LAUNCHER_PID")); err == nil {
		// In another PID namespace, or once the launcher has gone, the number is a stranger's.
		if sys.DescendsFrom(pid) {
			return pid
		}
		return 0
	}
	// The first process may only have adopted this one, and everything descends from it.
	if placed, _ := schedulersPlacement(); placed.child && os.Getppid() > 1 {
		return os.Getppid()
	}
	return 0
}
