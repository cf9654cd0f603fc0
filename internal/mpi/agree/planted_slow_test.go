//go:build slow

package agree_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestSlowPlantedBugsAreCaught compiles the model against a machine with one line spoilt.
func TestSlowPlantedBugsAreCaught(t *testing.T) {
	const agreement, value = "agree.go", "value.go"
	for name, bug := range map[string]struct{ file, right, wrong, symptom string }{
		"a new root asks nobody":               {agreement, "case in.sentUp && !slices", "case false && !slices", "hangs"},
		"a new root decides afresh":            {agreement, "decidedIn > in.decidedIn:", "false:", "split"},
		"a new root trusts old reports":        {agreement, "round{ballot: m.ballot(), sentTo: noParent}", "round{ballot: m.ballot(), sentTo: noParent, heard: in.heard}", "hangs"},
		"an absent root is kept secret":        {agreement, "message.ballot == m.ballot() && !slices.Contains(m.met, from)", "!slices.Contains(m.met, from)", "hangs"},
		"nothing is sent up twice":             {agreement, " && in.sentTo == m.parent {", " {", "hangs"},
		"decisions go too soon":                {agreement, "min(in.value.floor, in.number)", "in.number", "hangs"},
		"acknowledgements are united":          {value, "without(v.Acked, without(v.Acked, other.Acked))", "union(v.Acked, other.Acked)", "acknowledged"},
		"an earlier decision is not passed on": {agreement, "if m.root > 0 && k != pull {", "if false {", "overturned"},
	} {
		t.Run(name, func(t *testing.T) {
			source, err := os.ReadFile(bug.file)
			if err != nil || strings.Count(string(source), bug.right) != 1 {
				t.Fatalf("%s does not have %q once (%v)", bug.file, bug.right, err)
			}
			spoilt, overlay := filepath.Join(t.TempDir(), "spoilt.go"), filepath.Join(t.TempDir(), "overlay.json")
			replacements, _ := json.Marshal(map[string]map[string]string{"Replace": {bug.file: spoilt}})
			for path, text := range map[string]string{spoilt: strings.Replace(string(source), bug.right, bug.wrong, 1), overlay: string(replacements)} {
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-run", "TestRandomScenarios", ".", "-seeds", "100000").CombinedOutput()
			if err == nil || !strings.Contains(string(output), bug.symptom) || !strings.Contains(string(output), "replay with") {
				t.Errorf("want a failure with %q, got %v:\n%s", bug.symptom, err, output)
			}
		})
	}
}
