package pml

import "github.com/muster-ft/muster/internal/base/wire"

// alwaysFits is a size that every ring holds.
const alwaysFits = 4 << 10

// diverts reports a collective's message that should go by rendezvous although it has credit. A user's message stays
// eager, so that no program begins to deadlock when its job is large.
func (p *peer) diverts(size int) bool { return size > alwaysFits && p.linkDiverts(size) }

func (p *peer) linkDiverts(size int) bool {
	if p.rails.Primary == nil || len(p.e.cfg.Protocols) > 0 {
		return false
	}
	link, ok := p.rails.Primary.link.(wire.Confined)
	return ok && link.Diverts(size)
}
