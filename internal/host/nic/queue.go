package nic

import (
	"errors"

	"github.com/muster-ft/muster/internal/base/wire"
)

// QueueOf returns the queue of a link, or nil. It asks the link itself and not its Traits, which a link that wraps
// another passes on: the inner queue would bypass the outer Get and Put.
func QueueOf(link any) Queue {
	if l, ok := link.(interface{ Queue() Queue }); ok {
		return l.Queue()
	}
	return nil
}

// Queue is the device of a link with a transport.Lender, if it can have several gets and puts in flight. They
// end in the order posted. A caller that uses it leaves the link's own Get, Put and Abandon alone.
type Queue interface {
	// Shape never changes.
	Shape() Shape
	// Register is Lend, with the error of a registration that has failed.
	Register(buffer []byte, writable bool, region wire.Region) (wire.Region, Loan, error)
	// Post begins a work request, and Sink.Ready follows its end. The device may use its memory until it has been
	// collected or settled, or the link sealed.
	Post(Work) error
	// Collect takes the result of the oldest, which may have stopped short, or returns transport.ErrPending.
	Collect() (int, error)
	// Settle ends the device's use of the memory of the oldest n, which still have to be collected. It may block
	// briefly, and may break the link.
	Settle(n int)
}

// Shape is what a Queue takes, and where its device is.
type Shape struct {
	// Depth is how many work requests may be posted and not collected.
	Depth int
	// A work request moves up to MaxPiece bytes. Cutting a message finer than MinPiece costs more than it gains.
	MinPiece, MaxPiece int
	// Distance is as in Topology.Distance.
	Distance int
}

// Work is a get or a put of Local, at Offset in the peer's Region.
type Work struct {
	Put    bool
	Local  []byte
	Region wire.Region
	Offset int
}

// Loan is a transport.Loan.
type Loan interface{ End() }

// ErrShortage is the error of a registration that may succeed once others have ended.
var ErrShortage = errors.New("no resources to register memory")
