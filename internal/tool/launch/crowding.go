package launch

import (
	"math"
	"runtime"

	"golang.org/x/sys/unix"
)

// crowdNiceness is how much nicer than the launcher its ranks run. Among a crowd of equals its etcd could
// get so little of a core that the last ranks to join would give up on it.
func crowdNiceness(ranks, cores int) int {
	const (
		crowd  = 16   // ranks to a core
		weight = 8    // of a core's ranks together, in ordinary processes
		step   = 1.25 // by which each level of niceness divides a weight
	)
	if ranks <= crowd*cores {
		return 0
	}
	return int(math.Log(float64(ranks)/float64(weight*cores)) / math.Log(step))
}

// yieldToLauncher lowers the priority of a rank's process group, if the job is a crowd.
func (j *job) yieldToLauncher(r *rank) {
	if more := crowdNiceness(j.Ranks, runtime.NumCPU()); more > 0 {
		_ = unix.Setpriority(unix.PRIO_PGRP, r.pid, ownNiceness()+more) // the rank may have ended, or chosen its own
	}
}
