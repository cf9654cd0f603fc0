package settings

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestOnlyTheJobsOwnLauncherIsFound(t *testing.T) {
	parent := os.Getppid()
	agent := parent
	if agent == 1 {
		agent = 0
	}
	for variables, want := range map[string]int{
		fmt.Sprint("MUSTER_LAUNCHER_PID=", parent):              parent,
		fmt.Sprint(inStep, "MUSTER_LAUNCHER_PID=", os.Getpid()): 0,
		"MUSTER_LAUNCHER_PID=-1":                                0,
		inOpenMPI:                                               agent,
		inTorchrun:                                              agent,
		inStep:                                                  agent,
		inBatch:                                                 0,
		inPod + "JOB_COMPLETION_INDEX=1":                        0,
		"MUSTER_JOB=j MUSTER_RANK=0 MUSTER_SIZE=2":              0,
	} {
		if s, err := fromEnvironment(t, Settings{}, strings.Fields(variables)...); s.Launcher != want || err != nil {
			t.Errorf("%s gave %d and error %v, want %d", variables, s.Launcher, err, want)
		}
	}
}
