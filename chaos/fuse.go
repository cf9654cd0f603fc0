package chaos

import (
	"github.com/muster-ft/muster/internal/mpi/fuse"
	"github.com/muster-ft/muster/transport"
)

func (p *process) wrap(t transport.Transport) transport.Transport { return fuse.Wrap(t, p) }

// These make a process a fuse.Fuse.

func (p *process) Linked()               { p.registry.update(func() { p.registry.linkEnds++ }) }
func (p *process) Sent(_, _ []byte) bool { return p.sent.Add(1) == p.killAfter }
func (p *process) Blow()                 { p.die() }
func (p *process) Blown() bool           { return p.dead.Load() }
