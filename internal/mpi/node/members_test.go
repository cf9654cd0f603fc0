package node

import (
	"errors"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

func TestAClaimOfAnUnknownMemberEndsTheNode(t *testing.T) {
	for _, claim := range []roster.Claim{{Members: []int{0, 9}}, {Members: []int{0, 9}, Spares: []int{9}}, {Returned: []int{9}}} {
		var cfg comm.Config
		cfg.Logger = zap.NewNop()
		n, err := Join(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		observer{n}.Claimed(claim)
		if err := n.Close(t.Context()); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "member 9") {
			t.Errorf("after %+v, Close returned %v", claim, err)
		}
	}
}
