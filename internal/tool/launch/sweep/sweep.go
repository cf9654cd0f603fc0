// Package sweep ends what is left of a job. It is also the whole of the janitor's process, and imports
// little so that its init comes before those of gRPC and etcd, which would slow every launch.
package sweep

import (
	"bufio"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// Name is the first argument of a janitor. The others are the job's directory and its mark.
const Name = "muster-janitor"

func init() {
	if len(os.Args) == 4 && os.Args[1] == Name {
		// A scheduler signals every process of a job, and may then kill the launcher alone.
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP)
		cleanUpAfterLauncher(os.Stdin, os.Args[2], os.Args[3])
		os.Exit(0)
	}
}

func cleanUpAfterLauncher(orders io.Reader, dir, mark string) {
	groups := make(map[int]bool)
	for lines := bufio.NewScanner(orders); lines.Scan(); {
		if group, _ := strconv.Atoi(lines.Text()); group > 1 {
			groups[group] = true
		} else {
			delete(groups, -group)
		}
	}
	for group := range groups {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	// A child that was being started shows its mark only once its exec is complete.
	time.Sleep(50 * time.Millisecond)
	KillMarked(mark)
	_ = os.RemoveAll(dir)
}

// KillMarked kills every process with the given environment entry, and those that they fork meanwhile.
func KillMarked(mark string) {
	const rounds, pause = 400, 5 * time.Millisecond
	for range rounds {
		found := false
		for _, pid := range processes() {
			if slices.Contains(environment(pid), mark) {
				found = true
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		if !found {
			return
		}
		time.Sleep(pause)
	}
}
