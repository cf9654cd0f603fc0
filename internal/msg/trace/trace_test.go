package trace

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
)

func TestFilesAreBoundedAndAlwaysWhole(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	t.Setenv(variable, " "+dir+" ")
	w, err := FromEnvironment("../odd/job*", 3, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	w.limit = 1000
	var files []string
	for range 100 {
		w.End(w.Begin("Send", Args{}), Args{Error: "\"quoted\"\n"})
		files, _ = filepath.Glob(filepath.Join(dir, "*.rank3.*.json"))
		for _, file := range files {
			var events []event
			text, _ := os.ReadFile(file)
			if err := json.Unmarshal(text, &events); err != nil || len(text) > 1300 || events[0].Args.Name != "rank 3" {
				t.Fatalf("%s: %v in %s", file, err, text)
			}
		}
	}
	if err := w.Close(); err != nil || len(files) != 2 {
		t.Errorf("got %v and the files %v", err, files)
	}
}

func TestABadDirectoryNamesTheVariable(t *testing.T) {
	t.Setenv(variable, filepath.Join(os.DevNull, "traces"))
	if _, err := FromEnvironment("job", 0, zap.NewNop()); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), variable) {
		t.Errorf("got %v", err)
	}
}
