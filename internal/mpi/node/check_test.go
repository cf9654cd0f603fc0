package node

import (
	"cmp"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

func TestCheckFindsEachBrokenInvariant(t *testing.T) {
	for want, spoil := range map[string]func(n *Node){
		"is forgotten":          func(n *Node) { n.addSpare(1, 1, nil).admitted, n.forgotten = true, &fault.Forgotten{From: 1, To: 2} },
		"admitted, and waits":   func(n *Node) { n.waiting = []int{0} },
		"in the pool twice":     func(n *Node) { n.addSpare(1, 1, nil); n.waiting = []int{1, 1} },
		"has an offer":          func(n *Node) { n.offer = n.World },
		"closing is false":      func(n *Node) { n.goodbye = []byte{} },
		"recruitment for claim": func(n *Node) { n.recruiting[1] = &recruitment{Recruitment: n.World.NewRecruitment(comm.Grow, nil)} },
	} {
		var check func() error
		cfg := comm.Config{Hooks: comm.Hooks{Checkable: func(c func() error) { check = c }}}
		cfg.Logger = zap.NewNop()
		n, err := Join(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		n.Engine.Lock()
		before := check()
		spoil(n)
		after := check()
		n.Engine.Unlock()
		if err := cmp.Or(before, n.Leave(t.Context())); err != nil || after == nil || !strings.Contains(after.Error(), want) {
			t.Errorf("got %v and then %v, want nil and then %q", err, after, want)
		}
	}
}
