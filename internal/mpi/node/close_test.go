package node

import (
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/mpi/comm"
)

func TestLeaveGivesUpOnALockThatIsNeverReleased(t *testing.T) {
	defer func(patience time.Duration) { lockPatience = patience }(lockPatience)
	lockPatience = time.Millisecond
	var cfg comm.Config
	cfg.Logger = zap.NewNop()
	n, err := Join(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	n.Engine.Lock()
	if err := n.Leave(t.Context()); err == nil || !strings.Contains(err.Error(), "has been locked") {
		t.Errorf("got %v", err)
	}
	n.Engine.Unlock()
	<-n.released // it still leaves, if the holder was only slow
}
