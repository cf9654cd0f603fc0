// Package p2p describes sends and receives, for the PML and the layers that call it.
package p2p

import (
	"math"

	"github.com/muster-ft/muster/internal/msg/cost"
)

// Ranks and tags with a special meaning.
const (
	AnySource = -1
	AnyTag    = -2
	ProcNull  = -3
)

// MaxTag is the largest tag.
const MaxTag = math.MaxInt32

// Space separates kinds of traffic on one context: messages match only within their space.
type Space uint8

// The spaces.
const (
	User Space = iota
	// Collective traffic fails as soon as any member has failed.
	Collective
	Active
)

// Op describes a send or a receive, apart from its buffer.
type Op struct {
	// Name is the call that errors will name.
	Name      string
	Rank, Tag int
	// Meta travels with a send. In the User space it is the element size, and need not be set.
	Meta  uint32
	Space Space
	// Synchronous sends complete only once they have matched.
	Synchronous bool
	// Attended says that the caller is about to wait, so the send is not held back for a burst.
	Attended bool
	// Elastic lets a receive in the Collective space take a message that is shorter than its buffer.
	Elastic bool
	// Prefer, if it is Get or Put, is a receive's choice where the cost model would split the copying.
	Prefer cost.Protocol
	// Listener, if set, takes the result, and the Request is of no use to the caller.
	Listener Listener
	// OnCancel is for a request that the layer above finishes.
	OnCancel func()
}

// Status describes a message.
type Status struct {
	Source, Tag, Count, Bytes int
}

// Listener takes a request's result in place of a waiter.
type Listener interface {
	// Completed is called outside any poll. meta is the sender's, after a receive.
	Completed(op Op, status Status, meta uint32, err error)
}
