package pml

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"sync"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// bufferBudget is how much Bsend may hold at once, and how much each context's replies may.
const bufferBudget = 64 << 20

// Bsend is a buffered send: it copies a message and sends it in the background. b is the caller's again when it
// returns. A destination that is known to have failed gives ErrProcFailed, and a later failure is not reported.
func (c *Context) Bsend(b datatype.Buffer, op *p2p.Op) error {
	p, err := c.destination(b, op)
	if p == nil {
		_, err = c.Refuse(op, err).Finish(context.Background())
		return err
	}
	if !fits(b, c.e.buffered) {
		return fmt.Errorf("%w: %d bytes do not fit beside the %d that wait for their receives; the limit is %d",
			fault.ErrNoBuffer, b.Size(), c.e.buffered, bufferBudget)
	}
	if b.OnDevice() {
		if b, err = (control{c.e}).Download(context.Background(), c.id, b, op); err != nil {
			return err
		}
		return c.Bsend(b, op)
	}
	return c.sendCopy(context.Background(), p, b, op, &copiedSend{buffered: buffered{account: &c.e.buffered}})
}

func fits(b datatype.Buffer, held int) bool { return b.Size()+messageOverhead <= bufferBudget-held }

// copiedSend is the p2p.Listener of a send whose data has been copied, so that nobody waits for it.
type copiedSend struct {
	buffered
	copied *[]byte
	// then, if it is set, follows the return of the share.
	then func(held int)
}

// sendCopy begins the send of a copy, and charges it to d's account.
func (c *Context) sendCopy(ctx context.Context, p *peer, b datatype.Buffer, op *p2p.Op, d *copiedSend) error {
	d.held = b.Size() + messageOverhead
	*d.account += d.held
	send := *op
	send.Meta, send.Listener = c.envelope(b, op).Meta, d
	// An eager send makes its own copy.
	if !p.takesEagerly(b) {
		if err := d.fill(ctx, c, b, op); err != nil {
			d.Completed(send, p2p.Status{}, 0, err)
			return err
		}
		b = datatype.Bytes(*d.copied)
	}
	c.e.counters.sent[cost.Buffered].count(b.Size())
	c.newRequest(&send).beginSend(p, nil, b)
	return nil
}

// fill gives up the lock between the pieces of a long copy, and stops if the send can no longer begin.
func (d *copiedSend) fill(ctx context.Context, c *Context, b datatype.Buffer, op *p2p.Op) error {
	size, piece := b.Size(), b.Piece()
	if size <= piece {
		d.copied = newCopy(size)
		b.Pack(*d.copied, 0)
		return nil
	}
	for at := 0; at < size; at += piece {
		c.e.Unlock()
		if at == 0 {
			d.copied = newCopy(size)
		}
		c.e.Lock()
		if _, err := c.destination(b, op); err != nil || ctx.Err() != nil {
			_, err = c.Refuse(op, cmp.Or(err, ctx.Err())).Finish(ctx)
			return err
		}
		b.Pack((*d.copied)[at:min(at+piece, size)], at)
	}
	return nil
}

func (d *copiedSend) Completed(op p2p.Op, status p2p.Status, meta uint32, err error) {
	d.buffered.Completed(op, status, meta, err)
	if d.copied != nil {
		class, _ := copyClass(cap(*d.copied))
		copyPools[class].Put(d.copied)
	}
	if d.then != nil {
		d.then(d.held)
	}
}

// copyPools recycle the copies, by size class. Otherwise garbage could grow as large as the budget itself.
var copyPools [8 * bits.UintSize]sync.Pool

// copyClass rounds a size up by at most an eighth.
func copyClass(size int) (class, capacity int) {
	shift := max(bits.Len(uint(max(size, 1)-1))-4, 0)
	steps := (size + 1<<shift - 1) >> shift
	return 8*shift + steps, steps << shift
}

func newCopy(size int) *[]byte {
	class, capacity := copyClass(size)
	data, ok := copyPools[class].Get().(*[]byte)
	if !ok {
		data = new(make([]byte, capacity))
	}
	*data = (*data)[:size]
	return data
}

// buffered is one copy's share of a budget, which it returns when the send completes. Nobody is left to hear of an
// error.
type buffered struct {
	account *int
	held    int
}

func (b *buffered) Completed(p2p.Op, p2p.Status, uint32, error) { *b.account -= b.held }
