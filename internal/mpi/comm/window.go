package comm

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/osc"
)

// Window is a window with its private communicator.
type Window struct {
	*osc.Window
	Comm *Comm
}

// windowHost is a communicator as its window sees it.
type windowHost struct{ *Comm }

func (h windowHost) Header() []byte { return h.header() }

func (h windowHost) SendControl(rank int, message []byte) {
	h.node.control.SendControl(h.Member(rank), serviceWindow, message)
}

func (h windowHost) Account(rank int) *osc.Account {
	n, member := h.node, h.Member(rank)
	if n.accounts == nil {
		n.accounts = map[int]*osc.Account{}
	}
	if n.accounts[member] == nil {
		n.accounts[member] = osc.NewAccount(n.size)
	}
	return n.accounts[member]
}

// NewWindow exposes memory to the communicator's ranks.
func (c *Comm) NewWindow(ctx context.Context, memory datatype.Buffer) (*Window, error) {
	id := deriveID(c.ID(), byWindow, 0, c.collectives.Next())
	defer c.node.endCreation(c.node.beginCreation(id))
	own, err := osc.ExtentOf(memory)
	extents := make([]osc.Extent, c.Size())
	call := coll.Call{Kind: coll.NewWindow, Name: "NewWindow", Send: datatype.Value(&own), Recv: datatype.Slice(extents), Err: err}
	if _, err := c.Collective(&call).Finish(ctx); err != nil {
		return nil, err
	}
	private := c.node.newComm(id, c.Members(), c.family)
	private.window = osc.New(private.Context, windowHost{private}, memory, extents)
	c.node.deliverHeld(c.addChild(private))
	return &Window{private.window, private}, nil
}

// Free ends the window, whatever it returns.
func (w *Window) Free(ctx context.Context) error {
	first := !w.Freed()
	err := w.Window.Free(ctx)
	if first {
		w.Comm.window = nil
		_ = w.Comm.Free() // fails only the second time
	}
	return err
}
