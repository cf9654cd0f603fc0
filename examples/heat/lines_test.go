package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

const recoveryMark, elasticMark = "// recovery", "// elastic"

// plainForms covers the lines that every program needs, but that one with no recovery words otherwise.
var plainForms = strings.NewReplacer(
	`err != nil && !errors.Is(err, ft.ErrJobDone)`, `err != nil`,
	"\t\"errors\"\n", "",
	`ft.Init(ctx, ft.WithDismissal(p.retire))`, `ft.Init(ctx)`,
	"\tcfg := resilient.Config{Copies: 1 << 30}\n", "",
	`_, err := resilient.Run(ctx, job.World(), cfg, p.solve)`, `err := p.solve(ctx, job.World())`,
	`e *resilient.Epoch`, `c *ft.Comm`,
	`done, _, err := e.Load(ctx, resilient.Block("plate", b.shape, b.start, b.size, ft.Slice(b.cells)))`, `done, err := 0, error(nil)`,
)

// The count is honest only if what is left is a working program that knows nothing of recovery.
func TestTenLinesAreForRecovery(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("main.go")
	if err != nil {
		t.Fatal(err)
	}
	var rest strings.Builder
	marked := 0
	for line := range strings.Lines(string(source)) {
		if strings.Contains(line, recoveryMark) {
			marked++
		} else if !strings.Contains(line, elasticMark) {
			rest.WriteString(line)
		}
	}
	if marked > 10 {
		t.Errorf("%d lines are for recovery", marked)
	}
	plain := plainForms.Replace(rest.String())
	if strings.Contains(plain, "resilient") {
		t.Errorf("some recovery is not marked:\n%s", plain)
	}

	picture := filepath.Join(t.TempDir(), "heat.png")
	p := problem{width: 61, height: 47, steps: 101, interval: 25}
	spec := jobtest.Spec{Program: jobtest.BuildWith(t, map[string]string{"main.go": plain, "elastic.go": "package main"}), Ranks: 3, Args: p.args(picture)}
	p.check(t, jobtest.Start(t, spec).MustSucceed(), picture)
}
