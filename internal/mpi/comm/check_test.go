package comm_test

import (
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node"
	"github.com/muster-ft/muster/internal/mpi/osc"
)

func TestCheckFindsEachBrokenInvariant(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for want, spoil := range comm.Spoilers {
		var cfg comm.Config
		cfg.Logger = zap.NewNop()
		n, err := node.Join(t.Context(), cfg)
		must(err)
		n.Engine.Lock()
		w, err := n.World.NewWindow(t.Context(), datatype.Bytes(make([]byte, 8)))
		must(err)
		must(w.Lock(t.Context(), 0, osc.Exclusive)) // which spends some credit
		must(n.Check())
		spoil(n.World, w)
		if err := n.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		n.Engine.Unlock()
		must(n.Leave(t.Context()))
	}
}
