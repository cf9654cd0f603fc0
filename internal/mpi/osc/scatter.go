package osc

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
)

// directBlocks is the most blocks that are copied in one hold of the engine's lock. Each may cost a page fault.
const directBlocks = 4 << 10

// cursor goes through the blocks of a layout in mapped memory.
type cursor struct {
	mapping       wire.Mapping
	layout        *Layout
	base, element int // in bytes
	writes        bool
	// next is the number of the block after the present one, which has so many bytes left from at on.
	next, at, left int
}

// move copies data to or from the next bytes of the layout, and stops short after directBlocks. It reports false
// once the access has ended.
func (c *cursor) move(data []byte) (moved int, ok bool) {
	for blocks := 0; moved < len(data) && blocks < directBlocks; blocks++ {
		if c.left == 0 {
			b := c.layout.block(c.next)
			c.next, c.at, c.left = c.next+1, c.base+b.offset*c.element, b.length*c.element
		}
		part := data[moved:][:min(c.left, len(data)-moved)]
		if c.writes {
			ok = c.mapping.Write(part, c.at)
		} else {
			ok = c.mapping.Read(part, c.at)
		}
		if !ok {
			return moved, false
		}
		moved, c.at, c.left = moved+len(part), c.at+len(part), c.left-len(part)
	}
	return moved, true
}

// directLayout is direct for an operation with a layout.
func (w *Window) directLayout(p *peer, m *message, b *datatype.Buffer, offset int, l *Layout) (*peer, error) {
	if !w.settle(p, b) || m.kind == put && !p.writable {
		return p, nil
	}
	c := cursor{mapping: p.mapped.Mapping, layout: l, base: m.offset, element: p.extent.Element, writes: m.kind == put}
	for done := 0; ; {
		moved, ok := w.movePiece(&c, b, done)
		if !ok {
			return p, nil
		}
		if done += moved; done == m.size {
			break
		}
		// Others get their turn, and may end the epoch.
		w.e.Unlock()
		w.e.Lock()
		if still, err := w.checkOp(m, b, p.rank, offset); still == nil {
			return nil, err
		}
	}
	if c.writes {
		p.mapped.Puts.Count(m.size)
	} else {
		p.mapped.Gets.Count(m.size)
	}
	w.noteExpress()
	return nil, nil
}

// movePiece moves some of a buffer's data, from done on. One that has gaps of its own goes through a packed copy.
func (w *Window) movePiece(c *cursor, b *datatype.Buffer, done int) (moved int, ok bool) {
	if data, flat := b.Contiguous(); flat {
		return c.move(data[done:min(len(data), done+datatype.PieceBytes)])
	}
	n := min(b.Size()-done, maxInline)
	w.packing = slices.Grow(w.packing[:0], n)[:n]
	if c.writes {
		b.Pack(w.packing, done)
		return c.move(w.packing)
	}
	if moved, ok = c.move(w.packing); ok {
		b.Unpack(w.packing[:moved], done)
	}
	return moved, ok
}
