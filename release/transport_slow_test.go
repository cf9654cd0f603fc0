//go:build slow

package release

import (
	"path/filepath"
	"regexp"
	"testing"
)

func TestSlowATransportInAnotherModule(t *testing.T) {
	example, bin := filepath.Join(root, "examples", "unixsock"), t.TempDir()
	t.Run("passes the suite", func(t *testing.T) { run(t, example, warmCache, "go", "test", "-count=1", "./...") })

	t.Run("carries a job that loses a rank", func(t *testing.T) {
		run(t, example, warmCache, "go", "build", "-o", bin, "./ring")
		run(t, root, warmCache, "go", "build", "-o", bin, "./cmd/muster")
		output := run(t, bin, nil, filepath.Join(bin, "muster"), "run", "-n", "4", "--transport", "example.unix",
			"--kill", "2@100ms", "--timeout", "2m", "./ring")
		if !regexp.MustCompile(`^100 rounds on 3 ranks, [1-9]\d\d MiB sent over example.unix\n$`).MatchString(output) {
			t.Errorf("the job printed %q", output)
		}
	})
}
