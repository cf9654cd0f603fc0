package binding

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"
)

func TestCoresGoBeforeHardwareThreads(t *testing.T) {
	cores := []core{{0, 4}, {1, 5}, {2}, {3, 7}}
	for n, want := range map[int]string{
		1: "[[0 4 1 5 2 3 7]]",
		2: "[[0 4 1 5] [2 3 7]]",
		3: "[[0 4] [1 5] [2 3 7]]",
		4: "[[0 4] [1 5] [2] [3 7]]",
		5: "[[0] [4] [1 5] [2] [3 7]]",
		7: "[[0] [4] [1] [5] [2] [3] [7]]",
	} {
		if shares, err := divide(cores, n); err != nil || fmt.Sprint(shares) != want {
			t.Errorf("%d processes get %v and %v, want %s", n, shares, err, want)
		}
	}
	if _, err := divide(cores, 8); err == nil || !strings.Contains(err.Error(), "may use 7") {
		t.Errorf("8 processes on 7 threads: %v", err)
	}
}

func TestThreadsAreGroupedByCoreAndSocket(t *testing.T) {
	cpus := fstest.MapFS{}
	for thread := range 8 {
		dir := fmt.Sprintf("cpu%d/topology/", thread)
		cpus[dir+"thread_siblings_list"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d,%d\n", thread%4, thread%4+4)}
		cpus[dir+"physical_package_id"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d\n", thread%2)}
	}
	if got, want := fmt.Sprint(coresOf(cpus, []int{0, 1, 2, 3, 4, 5, 7})), "[[0 4] [2] [1 5] [3 7]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := fmt.Sprint(coresOf(fstest.MapFS{}, []int{2, 3})), "[[2] [3]]"; got != want {
		t.Errorf("with no topology got %s, want %s", got, want)
	}
}

func TestAChildThatCannotBeBoundIsNotStarted(t *testing.T) {
	child := exec.Command("true")
	if err := (Share{1 << 20}).Start(child); err == nil || !strings.Contains(err.Error(), "bind it") || child.Process != nil {
		t.Errorf("got %v, and the process %v", err, child.Process)
	}
}
