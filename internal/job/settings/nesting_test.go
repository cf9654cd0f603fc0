package settings

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
)

const (
	inTorchrun = "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 GROUP_RANK=1 TORCHELASTIC_RUN_ID=r "
	inOpenMPI  = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=9 "
)

func checkPlaces(t *testing.T, places map[string]string) {
	t.Helper()
	for variables, want := range places {
		s, err := fromEnvironment(t, Settings{}, strings.Fields(variables)...)
		if got := fmt.Sprint(s.Identity); got != want || err != nil {
			t.Errorf("%s gave %s and error %v, want %s", variables, got, err, want)
		}
	}
}

func TestTorchrunsNodesAgreeOnTheNameWhateverTheirRestarts(t *testing.T) {
	checkPlaces(t, map[string]string{
		inTorchrun + "TORCHELASTIC_RESTART_COUNT=0": "{torch-r 5 8}",
		inTorchrun + "TORCHELASTIC_RESTART_COUNT=1": "{torch-r 5 8}",
	})
}

func TestTheInnermostLauncherGivesTheRank(t *testing.T) {
	checkPlaces(t, map[string]string{
		inOpenMPI + inTorchrun:                         "{torch-r 5 8}",
		inStep + inOpenMPI + inTorchrun:                "{torch-r 5 8}",
		inStep + "PMI_RANK=1 PMI_SIZE=2 " + inTorchrun: "{torch-r 5 8}",
		// An operator has set these for the pod in which mpirun runs.
		"RANK=0 WORLD_SIZE=1 MASTER_ADDR=h " + inOpenMPI:           "{ompi-9 1 2}",
		inStep + "RANK=5 WORLD_SIZE=8 MASTER_ADDR=h MASTER_PORT=7": "{torch-h-7 5 8}",
	})
}

func TestTorchrunsDefaultMasterIsThisHost(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	const unnamed = inTorchrun + "TORCHELASTIC_RUN_ID=none MASTER_PORT=29500 MASTER_ADDR="
	want := "{torch-" + host + "-29500 5 8}"
	checkPlaces(t, map[string]string{unnamed + "127.0.0.1": want, unnamed + "localhost": want})
}

func TestAPodsNameWinsOverItsHosts(t *testing.T) {
	checkPlaces(t, map[string]string{
		inPod + "HOSTNAME=node-23 POD_NAME=heat-1":    "{j 1 4}",
		inPod + "HOSTNAME=node-23 POD_NAME=heat.v2-3": "{j 3 4}",
	})
	if _, err := fromEnvironment(t, Settings{}, strings.Fields(inPod+"HOSTNAME=node-23 POD_NAME=heat")...); !errors.Is(err, fault.ErrInvalid) {
		t.Errorf("a pod without an ordinal gave %v", err)
	}
}
