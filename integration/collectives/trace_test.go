package collectives

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestACollectiveWithNoMessageIsTraced(t *testing.T) {
	dir := t.TempDir()
	ranktest.Run(t, ranktest.Spec{Ranks: 1, Env: []string{"MUSTER_TRACE=" + dir}}, func(r *ranktest.Rank) {
		r.Must(r.World.Barrier(r.Ctx))
	})
	files, err := filepath.Glob(filepath.Join(dir, "*.json"))
	if err != nil || len(files) != 1 {
		t.Fatalf("the traces are %v: %v", files, err)
	}
	if trace, err := os.ReadFile(files[0]); err != nil || !bytes.Contains(trace, []byte(`"Barrier"`)) {
		t.Errorf("the trace has no Barrier: %v\n%s", err, trace)
	}
}
