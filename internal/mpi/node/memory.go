package node

import (
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/alloc"
)

// Alloc returns zeroed memory that peers on this host can map, and that is registered for RDMA
// only once. The caller holds no lock.
func (n *Node) Alloc(size int) ([]byte, error) {
	return n.keep(alloc.NewBlock(size))
}

func (n *Node) keep(block alloc.Block, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	n.Engine.Lock()
	defer n.Engine.Unlock()
	n.memory.Add(block)
	if err := n.Engine.Err(); err != nil {
		n.memory.Free(block)
		return nil, err
	}
	n.registered.Add(block.Bytes())
	return block.Bytes(), nil
}

// Free releases the allocation that starts where memory does. The caller holds no lock.
func (n *Node) Free(memory []byte) error {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	block, ok := n.memory.Find(memory)
	if !ok {
		return fault.Invalid("the slice does not start an allocation of this job, or has been freed")
	}
	if n.control.Uses(block.Bytes()) || n.comms.Uses(block.Bytes()) {
		return fault.Invalid("a window or an unfinished operation uses the memory")
	}
	n.registered.Remove(block.Bytes())
	n.control.Forget(n.memory.Free(block))
	return nil
}
