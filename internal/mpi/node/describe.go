package node

import (
	"maps"
	"slices"

	"github.com/muster-ft/muster/internal/base/reply"
)

// describe answers `muster status`. The caller holds no lock.
func (n *Node) describe() []byte {
	if !n.joined.Load() {
		// The engine may not exist yet.
		joining := reply.Reply{Waits: []reply.Wait{{Kind: reply.Join, Call: "Init", Blocked: true}}}
		return joining.Encode()
	}
	n.Engine.Lock()
	d := n.control.Describe()
	n.comms.Describe(&d)
	if len(n.unflushed) > 0 {
		d.Waits = append(d.Waits, reply.Wait{Kind: reply.Close, Call: "Close", On: slices.Collect(maps.Keys(n.unflushed)), Blocked: true})
	}
	n.Engine.Unlock()
	return d.Encode()
}
