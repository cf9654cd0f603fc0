package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

const recoveryMark = "// recovery"

// plainForms covers the lines that every program needs, but that one with no recovery words otherwise.
var plainForms = strings.NewReplacer(
	`err != nil && !errors.Is(err, ft.ErrJobDone)`, `err != nil`,
	"\t\"errors\"\n", "",
	`_, err := resilient.Run(ctx, job.World(), resilient.Config{Copies: 1 << 30}, p.solve)`, `err := p.solve(ctx, job.World())`,
	`e *resilient.Epoch`, `c *ft.Comm`,
	`done, _, err := e.Load(ctx, resilient.Piece{Name: "plate", Offset: b.offset, Data: ft.Slice(b.cells)})`, `done, err := 0, error(nil)`,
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
		} else {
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
	spec := jobtest.Spec{Program: buildWithMain(t, plain), Ranks: 3, Args: p.args(picture)}
	p.check(t, jobtest.Start(t, spec).MustSucceed(), picture)
}

// buildWithMain builds the example with another text for main.go.
func buildWithMain(t *testing.T, source string) (executable string) {
	dir := t.TempDir()
	main, overlay, executable := filepath.Join(dir, "main.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "heat")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {"main.go": main}})
	if err != nil {
		t.Fatal(err)
	}
	for path, text := range map[string][]byte{main: []byte(source), overlay: replacements} {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := jobtest.Build(executable, "-overlay", overlay, "."); err != nil {
		t.Fatal(err)
	}
	return executable
}
