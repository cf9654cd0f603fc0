package node

import (
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/alloc"
)

// Locate says where another process finds an allocation. The caller holds no lock.
func (n *Node) Locate(memory []byte) wire.Location {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	return n.memory.Locate(memory)
}

// AllocAt is Alloc for the very memory that a process of this host has located. The caller holds no lock.
func (n *Node) AllocAt(pid int, at wire.Location) ([]byte, error) {
	return n.keep(alloc.OpenBlock(pid, at))
}
