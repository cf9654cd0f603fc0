package comm

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/osc"
	"github.com/muster-ft/muster/internal/mpi/service"
)

// Window is a window with its private communicator.
type Window struct {
	*osc.Window
	Comm *Comm
}

// windowHost is a communicator as its window sees it.
type windowHost struct{ *Comm }

func (h windowHost) Header(rank int) []byte { return h.headerFor(rank) }

func (h windowHost) SendControl(rank int, message []byte) {
	h.table.control.SendControl(h.Member(rank), service.Window, message)
}

func (h windowHost) Account(rank int) *osc.Account {
	t, member := h.table, h.Member(rank)
	if t.accounts == nil {
		t.accounts = map[int]*osc.Account{}
	}
	if t.accounts[member] == nil {
		t.accounts[member] = osc.NewAccount(t.size)
	}
	return t.accounts[member]
}

func (h windowHost) Admissions() *osc.Admissions { return &h.table.admissions }

// windowTaker is the wiring.Taker of the windows' messages.
type windowTaker struct {
	table  *Table
	recent *Comm // of the last window to get one
}

func (t *windowTaker) Take(from int, body []byte) bool {
	id, rest, ok := service.ReadPlainNotice(body)
	c := t.recent
	if ok && (c == nil || c.ID() != id) {
		c = t.table.comms[id]
	}
	if !ok || c == nil || c.window == nil {
		return false
	}
	t.recent = c
	rank, ok := c.RankOf(from)
	return ok && c.window.Take(rank, rest)
}

// CloseWindows follows the start of the job's Close.
func (t *Table) CloseWindows() {
	for _, c := range t.comms {
		if c.window != nil {
			c.window.Closing()
		}
	}
}

// NewWindow exposes memory to the communicator's ranks.
func (c *Comm) NewWindow(ctx context.Context, memory datatype.Buffer) (*Window, error) {
	return c.NewUntypedWindow(ctx, memory, osc.Untyped{})
}

// NewUntypedWindow is NewWindow for bytes whose types are known only at run time.
func (c *Comm) NewUntypedWindow(ctx context.Context, memory datatype.Buffer, untyped osc.Untyped) (*Window, error) {
	id := deriveID(c.ID(), byWindow, 0, c.collectives.Next())
	defer c.table.endCreation(c.table.beginCreation(id))
	own, err := osc.ExtentOf(memory)
	extents := make([]osc.Extent, c.Size())
	call := coll.Call{Kind: coll.NewWindow, Name: "NewWindow", Send: datatype.Value(&own), Recv: datatype.Slice(extents), Err: err}
	if _, err := c.Collective(&call).Finish(ctx); err != nil {
		return nil, err
	}
	private := c.table.newComm(id, c.group, c.family)
	private.window = osc.New(private.Context, windowHost{private}, memory, extents, untyped)
	c.table.taker.table = c.table
	c.table.control.OfferFirst(service.Window, &c.table.taker)
	c.table.deliverHeld(c.addChild(private))
	return &Window{private.window, private}, nil
}

// Free ends the window, whatever it returns.
func (w *Window) Free(ctx context.Context) error {
	first := !w.Freed()
	err := w.Window.Free(ctx)
	if first {
		w.Comm.window, w.Comm.table.taker.recent = nil, nil
		_ = w.Comm.Free() // fails only the second time
	}
	return err
}
