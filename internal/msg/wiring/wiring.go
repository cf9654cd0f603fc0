// Package wiring holds the interfaces between a pml.Engine and the layers that make it a member of a job.
// They are here, and not in package pml, so that they can change.
package wiring

import (
	"context"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/reply"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/mesh"
)

// Network makes links to other members.
type Network interface {
	Routes(member int) []mesh.Route
	Dial(ctx context.Context, member int, route mesh.Route) (mesh.Conn, error)
}

// Owner is the layer above. It is called with the lock held, and may call back in.
type Owner interface {
	// Received delivers what a live member passed to SendControl. body is valid during the call.
	Received(from int, service uint8, body []byte)
	// Connected follows the first link to a member, and the first after each eviction.
	Connected(member int)
	// Reached reports each change in whether there is a working link to a live member that needs one.
	Reached(member int, reach fault.Reach)
	// Convicted follows each new verdict, once the operations that involve the member have ended.
	Convicted(v fault.Verdict, source fault.Source)
	// Unknown reports traffic for a context that is not open. It is kept until Open or Discard.
	Unknown(id uint64, from int)
	// Idle says that a freed context has no active request left.
	Idle(id uint64)
	// Mismatched reports a collective message that no collective here will receive.
	Mismatched(id uint64)
	// Finished says that a peer has seen the job through to its end.
	Finished()
	// Ended follows End.
	Ended(cause error)
}

// Control is the part of an engine that deals in members, where the rest deals in ranks and requests.
// The caller holds the engine's lock, except for the methods of mesh.Host. Package pml documents each one.
type Control interface {
	mesh.Host
	Links
	Failures
	Closing
	Memory
	Work
	Checks
	Rules
	Discard(id uint64)
	Divide(id uint64, boundary int)
	Doubt(id uint64, awaited func(source int))
	Describe() reply.Reply
	Metrics() []Metric
}

// Links connects to members, and carries the messages of the layers above.
type Links interface {
	Connect(member int)
	ConnectLazy(member int)
	// LimitLinks has idle links evicted while there are more than this many linked peers, or links.
	LimitLinks(peers, links int)
	Linked(member int) bool
	Contacts() []int
	SendControl(member int, service uint8, body []byte)
	SendControlLazy(member int, service uint8, body []byte)
	OfferFirst(service uint8, to Taker)
}

// Taker is offered a service's messages ahead of the Owner, in the middle of a poll. So it may send, and fire
// signals, but nothing more. If it reports false it has done nothing, and the Owner gets the message as usual.
type Taker interface {
	Take(from int, body []byte) bool
}

// Failures applies and recalls verdicts.
type Failures interface {
	Convict(v fault.Verdict, source fault.Source)
	Failed(member int) bool
	Verdicts() []fault.Verdict
	ForgetMembers(forgotten *fault.Forgotten)
}

// Closing takes a member out of its job.
type Closing interface {
	BeginClose()
	Depart()
	Departed(member int)
	EndSoon(cause error)
}

// Memory serves allocations and windows, which peers reach without a message.
type Memory interface {
	Uses(memory []byte) bool
	Forget(segment uint64)
	Share(member int, memory []byte) (region wire.Region, mapped, writable bool)
	Recall(member int, ticket uint64) (quiet bool)
	Access(member int, write bool, data []byte, region *wire.Region, offset int) bool
	Map(member int, region *wire.Region, size int) Mapped
	Admit(member int, ticket uint64)
	Suspend(member int, ticket uint64) (quiet bool)
	WhenSealed(member int, act func())
}

// Metric is one sample. Names and labels follow Prometheus's conventions.
type Metric struct {
	Name    string
	Labels  map[string]string
	Value   float64
	Counter bool
}
