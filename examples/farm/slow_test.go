//go:build slow

package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

func TestSlowMatchesSha256sumOnGoSourceTree(t *testing.T) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	dir := strings.TrimSpace(string(goroot)) + "/src/"
	want, err := exec.Command("sh", "-c", `find "$0" -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum`, dir).Output()
	must(t, err)

	for _, transport := range jobtest.Transports {
		t.Run(transport, func(t *testing.T) {
			job := jobtest.Start(t, jobtest.Spec{Ranks: 4, Transport: transport, Args: []string{dir}, Watch: jobtest.Stdout})
			job.Await(dir + "cmd/go/")
			job.Kill(2)
			result := job.MustSucceed()
			if result.Stdout != string(want) {
				t.Errorf("the %d bytes of output differ from the %d of sha256sum", len(result.Stdout), len(want))
			}
			if !strings.Contains(result.Stderr, "farm: worker 2 died") {
				t.Errorf("the manager did not notice the death:\n%s", result.Stderr)
			}
		})
	}
}
