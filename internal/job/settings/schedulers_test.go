package settings

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
)

const (
	inBatch = "SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=71 "
	inStep  = inBatch + "SLURM_PROCID=2 SLURM_STEP_ID=3 SLURM_STEP_NUM_TASKS=4 "
	inPod   = "KUBERNETES_SERVICE_HOST=set MUSTER_JOB=j MUSTER_SIZE=4 "
)

func TestSchedulersPlaceAProcess(t *testing.T) {
	const alone = "{ 0 0} false"
	for variables, want := range map[string]string{
		inBatch:                              alone,
		inBatch + "SLURM_STEP_ID=4294967290": alone,
		inStep:                               "{slurm-71.3 2 4} false",
		inStep + "SLURM_CLUSTER_NAME=c":      "{slurm-71.3-c 2 4} false",
		inStep + "MUSTER_JOB=j":              "{j 2 4} false",
		inStep + "MUSTER_SIZE=2":             "{slurm-71.3 2 2} true",
		inStep + "PMI_RANK=5 PMI_SIZE=6":     "{slurm-71.3 5 6} false",
		inStep + "MUSTER_JOB=j MUSTER_RANK=0 MUSTER_SIZE=1":                               "{j 0 1} false",
		inStep + "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6 PMIX_NAMESPACE=9":         "{ompi-9 5 6} false",
		inStep + "RANK=5 WORLD_SIZE=6 TORCHELASTIC_RUN_ID=r TORCHELASTIC_RESTART_COUNT=1": "{torch-r 5 6} false",
		"RANK=1 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none MASTER_ADDR=h MASTER_PORT=7":        "{torch-h-7 1 2} false",
		"RANK=captain":                                   alone,
		"PMI_RANK=0 PMI_SIZE=1":                          alone,
		"PMI_RANK=1 PMI_SIZE=2 MUSTER_JOB=j":             "{j 1 2} false",
		inPod + "JOB_COMPLETION_INDEX=3 HOSTNAME=heat-1": "{j 3 4} false",
		inPod + "HOSTNAME=heat-2-1.heat.default":         "{j 1 4} false",
		inPod + "HOSTNAME=spare-x7k2p MUSTER_SPARE=yes":  "{j 4 4} true",
		"KUBERNETES_SERVICE_HOST=set HOSTNAME=web-1":     alone,
	} {
		t.Run("", func(t *testing.T) {
			s, err := fromEnvironment(t, Settings{}, strings.Fields(variables)...)
			if got := fmt.Sprint(s.Identity, s.Spare); got != want || err != nil {
				t.Errorf("%s gave %s and error %v, want %s", variables, got, err, want)
			}
		})
	}
}

func TestWhatASchedulerLeavesOutIsNamed(t *testing.T) {
	for variables, want := range map[string]string{
		"PMI_RANK=1 PMI_SIZE=2":                      "MUSTER_JOB not set: PMI_RANK",
		"JOB_COMPLETION_INDEX=1":                     "MUSTER_JOB and MUSTER_SIZE not set",
		inPod + "HOSTNAME=heat":                      "MUSTER_RANK not set",
		"MUSTER_JOB=j MUSTER_SIZE=4 HOSTNAME=node-1": "MUSTER_RANK not set",
		inStep + "SLURM_PROCID=two":                  `SLURM_PROCID: "two"`,
		inStep + "SLURM_STEP_NUM_TASKS=0":            "SLURM_STEP_NUM_TASKS=0",
	} {
		_, err := fromEnvironment(t, Settings{}, strings.Fields(variables)...)
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", variables, err, want)
		}
	}
}
