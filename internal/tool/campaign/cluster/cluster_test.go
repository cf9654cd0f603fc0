package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFindSource(t *testing.T) {
	source, err := FindSource(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"docker-compose.yml", buildScript} {
		if _, err := os.Stat(filepath.Join(source, file)); err != nil {
			t.Error(err)
		}
	}

	other := t.TempDir()
	if err := os.WriteFile(filepath.Join(other, "go.mod"), []byte("module "+modulePath+"-app\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if found, err := FindSource(other); err == nil {
		t.Errorf("another module was taken for Muster: %s", found)
	}
}

// The guard is tested by itself, so that nothing could be changed if it failed.
func TestOnlyTheContainersNamespaceIsOpened(t *testing.T) {
	cgroups, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		t.Fatal(err)
	}
	for want, c := range map[string]*Container{
		"is not in that container": {id: "c0ffeec0ffeec0ffee", State: State{Pid: os.Getpid()}},
		"is the host's namespace":  {id: string(cgroups), State: State{Pid: os.Getpid()}},
		"no such file":             {id: "stopped"},
	} {
		for _, kind := range []string{"net", "mnt"} {
			if _, err := c.openNamespace(kind); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", kind, err, want)
			}
		}
	}
}
