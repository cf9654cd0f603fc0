package pml

import (
	"slices"

	"github.com/muster-ft/muster/internal/cost"
	"github.com/muster-ft/muster/internal/datatype"
	"github.com/muster-ft/muster/internal/wire"
)

// An eager message that is larger than a frame sends its start ahead, in fragments. It matches only with its
// last frame, so one that a death cuts short was never there.

// sendAhead posts all of a message but the last frame's worth, which it returns.
func (p *peer) sendAhead(b datatype.Buffer) []byte {
	offset := 0
	for ; b.Size()-offset > wire.MaxPayload; offset += wire.MaxPayload {
		p.control(wire.Control{Kind: wire.KindFragment}, p.e.flatten(b, offset))
	}
	return p.e.flatten(b, offset)
}

func (p *peer) onFragment(payload []byte) error {
	if len(p.ahead)+len(payload) > cost.MaxEager {
		return wire.ErrMalformed
	}
	if p.ahead == nil {
		p.ahead, p.e.pools.assembly = slices.Grow(p.e.pools.assembly, cost.MaxEager), nil
	}
	p.ahead = append(p.ahead, payload...)
	return nil
}

// onLastFragment is onEager for a message whose start has come.
func (p *peer) onLastFragment(head, payload []byte) error {
	if err := p.onFragment(payload); err != nil {
		return err
	}
	if err := p.onEager(head, p.ahead); err != nil {
		p.ahead = p.ahead[:len(p.ahead)-len(payload)]
		return err
	}
	p.e.pools.assembly, p.ahead = p.ahead[:0], nil
	return nil
}
