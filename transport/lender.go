package transport

import (
	"errors"

	"github.com/muster-ft/muster/internal/base/wire"
)

// Lender is the rest of a Direct link whose copying is done by a device. That differs in two ways.
//
// A region from Expose gives no access until it has been lent, on each link that the peer may use.
//
// Get and Put take time. They return ErrPending, and Sink.Ready follows when the same call is worth
// making again. No other may be made until it has given another result, or Abandon has been called.
// Above wire.MaxStaged the device uses the buffer meanwhile; otherwise a Put reads it only in the first
// call, and a Get writes it only in the last.
type Lender interface {
	// Lend lets the peer reach buffer over this link, and adds the means to a region that describes
	// it. The loan is nil if nothing was added.
	Lend(buffer []byte, writable bool, region wire.Region) (wire.Region, Loan)
	// Registered reports whether lending a buffer is as cheap as the cost model's mapped path.
	Registered(buffer []byte) bool
	// Abandon ends the Get or Put that is pending, if any. It may block briefly, and may break the link.
	Abandon()
}

// Loan is a peer's access to a buffer. It may outlive its link.
type Loan interface {
	// End is called once. The peer can neither read nor write the buffer afterwards.
	End()
}

// ErrPending is the result of a Get or Put that the device has not finished.
var ErrPending = errors.New("direct access is under way")
