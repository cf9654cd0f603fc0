package trace

import (
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/zap"
)

func TestTheVariableIsASwitchOrADirectory(t *testing.T) {
	for text, want := range map[string]string{
		"0": "", "Off": "", `"false"`: "", "no\r": "", "1": "muster-trace", "YES": "muster-trace",
		"./0": "0", "t": "t", "'a b'": "a b", "~/traces": "traces",
	} {
		t.Run("", func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir)
			t.Setenv("HOME", dir)
			t.Setenv(variable, text)
			w, err := FromEnvironment("job", 0, zap.NewNop())
			if err == nil {
				err = w.Close()
			}
			made, _ := os.ReadDir(dir)
			files, _ := filepath.Glob(filepath.Join(want, "job.rank0.*.json"))
			if n := min(len(want), 1); err != nil || len(made) != n || len(files) != n {
				t.Errorf("%q made %v, with error %v; want %q", text, made, err, want)
			}
		})
	}
}
