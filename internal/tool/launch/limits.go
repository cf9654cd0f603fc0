package launch

import (
	"fmt"
	"syscall"
)

// descriptorsNeeded is the most that one process of the job holds. For each rank the launcher has two pipes,
// a connection to etcd, and a pidfd each for a wrapper and its program. A rank has fewer for each of its peers.
func (c Config) descriptorsNeeded() uint64 {
	const own, perProcess, outputFiles = 22, 5, 2
	each := perProcess
	if c.OutputDir != "" {
		each += outputFiles
	}
	return uint64(own + each*(c.Ranks+c.Spares))
}

// checkDescriptors refuses a job that would run out of them halfway. Each process raises its own soft limit.
func (c Config) checkDescriptors() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return fmt.Errorf("read the limit on open files: %w", err)
	}
	if needed := c.descriptorsNeeded(); limit.Max < needed {
		return fmt.Errorf("a job of %d processes needs a limit of %d open files, and the hard limit is %d: raise it, as with ulimit -n %[2]d",
			c.Ranks+c.Spares, needed, limit.Max)
	}
	return nil
}
