//go:build slow

package integration

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
)

// TestSlowComposeInAFreshClone follows the manual in a clone, so it sees only what has been committed.
func TestSlowComposeInAFreshClone(t *testing.T) {
	t.Parallel()
	ctx, clone := untilCleanup(t), t.TempDir()
	compose, err := cluster.FindCompose(ctx)
	if err != nil {
		t.Fatal(err)
	}
	// Names of its own keep it from a cluster or an image that a user has.
	name := "muster-test-" + strings.ToLower(rand.Text()[:8])
	try := func(argv ...string) (string, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = clone, append(os.Environ(), "COMPOSE_PROJECT_NAME="+name, "MUSTER_IMAGE="+name)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	must := func(argv ...string) string {
		t.Helper()
		out, err := try(argv...)
		if err != nil {
			t.Fatalf("%s: %v\n%s", argv, err, out)
		}
		return out
	}
	with := func(args ...string) []string { return slices.Concat(compose, args) }
	await := func(line string, count int) {
		t.Helper()
		for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
			logs := must(with("logs", "--no-color")...)
			if strings.Count(logs, line) >= count {
				return
			}
			if ctx.Err() != nil || time.Since(began) > time.Minute {
				t.Fatalf("%d ranks did not print %q:\n%s", count, line, logs)
			}
		}
	}

	source, err := cluster.FindSource(".")
	if err != nil {
		t.Fatal(err)
	}
	must("git", "clone", "--quiet", source, ".")
	t.Cleanup(func() { must(with("down", "--volumes", "--rmi=all", "--timeout=1")...) })
	if out, err := try(with("up", "--detach")...); err == nil || !strings.Contains(out, "run deploy/build.sh first") {
		t.Fatalf("before the build it gave %v:\n%s", err, out)
	}

	must("deploy/build.sh")
	if changes := must("git", "status", "--porcelain"); changes != "" {
		t.Errorf("the build left files that git does not ignore:\n%s", changes)
	}
	must(with("up", "--detach")...)
	await("| joined\n", 5)
	must(with("kill", "rank2")...)
	await("| working with ranks 0, 1, 3, 4\n", 4)
}
