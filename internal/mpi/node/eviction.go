package node

import (
	"cmp"
	"math"
)

// linkedPeers is how many peers a rank stays linked to, besides those in shared memory and those that it is using.
const linkedPeers = 1024

// limitLinks has idle links evicted beyond a number of peers, which is linkedPeers if zero, or beyond half the limit
// on open files. The other half is for the program, shared memory, and the links that are busy or about to close.
func (n *Node) limitLinks(peers int) {
	n.control.LimitLinks(cmp.Or(peers, linkedPeers), int(min(n.descriptorLimit/2, math.MaxInt32)))
}
