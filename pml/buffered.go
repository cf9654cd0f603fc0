package pml

import (
	"context"
	"fmt"

	"github.com/muster-ft/muster/internal/cost"
	"github.com/muster-ft/muster/internal/datatype"
	"github.com/muster-ft/muster/internal/fault"
	"github.com/muster-ft/muster/internal/p2p"
)

// bufferBudget is how much Bsend may hold at once, and how much each context's replies may.
const bufferBudget = 64 << 20

// Bsend copies a message and sends it in the background.
func (c *Context) Bsend(b datatype.Buffer, op *p2p.Op) error {
	p, err := c.destination(b, op)
	if p == nil {
		_, err = c.Refuse(op, err).Finish(context.Background())
		return err
	}
	if !c.detach(p, b, op, &c.e.buffered) {
		return fmt.Errorf("%w: %d bytes do not fit beside the %d that wait for their receives; the limit is %d",
			fault.ErrNoBuffer, b.Size(), c.e.buffered, bufferBudget)
	}
	return nil
}

// SendActive is Send in the Active space. While a handler runs, it buffers what would have to wait
// for the target's handler, which may itself be waiting to send here.
func (c *Context) SendActive(ctx context.Context, b datatype.Buffer, op *p2p.Op) error {
	if c.handling && ctx.Err() == nil {
		p, _ := c.destination(b, op) // Send reports the error
		if p != nil && !p.takesEagerly(b) && c.detach(p, b, op, &c.replies) {
			return nil
		}
	}
	return c.Send(ctx, b, op)
}

// detach begins the send of a copy, and charges it to an account, unless that would pass bufferBudget.
func (c *Context) detach(p *peer, b datatype.Buffer, op *p2p.Op, account *int) bool {
	held := b.Size() + messageOverhead
	if held > bufferBudget-*account {
		return false
	}
	*account += held
	c.e.counters.sent[cost.Buffered].count(b.Size())
	detached := *op
	detached.Meta, detached.Listener = c.envelope(b, op).Meta, &buffered{account, held}
	// An eager send makes its own copy.
	if !p.takesEagerly(b) {
		data := make([]byte, b.Size())
		b.Pack(data, 0)
		b = datatype.Bytes(data)
	}
	c.begin(p, nil, b, &detached)
	return true
}

// buffered returns a detached send's share of the budget. Its error has nobody to go to.
type buffered struct {
	account *int
	held    int
}

func (b *buffered) Completed(p2p.Op, p2p.Status, uint32, error) { *b.account -= b.held }
