package settings

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
)

func TestANodesNameIsNoRank(t *testing.T) {
	defer func(usual string) { hostsFile = usual }(hostsFile)
	hostsFile = filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(hostsFile, []byte("# Kubernetes-managed hosts file (host network).\n127.0.0.1 localhost\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := fromEnvironment(t, Settings{}, strings.Fields(inPod+"HOSTNAME=node-23")...)
	if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "hostNetwork") || !strings.Contains(err.Error(), "POD_NAME") {
		t.Errorf("got %v", err)
	}
	checkPlaces(t, map[string]string{
		inPod + "HOSTNAME=node-23 POD_NAME=heat-2":        "{j 2 4}",
		inPod + "HOSTNAME=node-23 MUSTER_RANK=1":          "{j 1 4}",
		inPod + "HOSTNAME=node-23 JOB_COMPLETION_INDEX=3": "{j 3 4}",
		inPod + "HOSTNAME=node-23 MUSTER_SPARE=1":         "{j 4 4}",
	})
}
