package transport

import "errors"

// Lender registers memory for RDMA. It is the rest of a Direct link whose copying is done by a device,
// which differs in two ways.
//
// A region from Expose gives no access until it has been lent, on each link that the peer may use.
//
// Get and Put may take time. They then return ErrPending, and Sink.Ready follows when the same call is worth
// making again. No other may be made until it has given another result, or Abandon has been called.
// Above MaxStaged the device uses the buffer meanwhile; otherwise a Put reads it only in the first
// call, and a Get writes it only in the last.
type Lender interface {
	// Lend registers buffer for the peer to reach over this link, and adds the key to a region that describes
	// it. The loan is nil if nothing was added.
	Lend(buffer []byte, writable bool, region Region) (Region, Loan)
	// Registered reports whether a buffer is registered already, so that Cost.Mapped applies to it.
	Registered(buffer []byte) bool
	// Abandon ends the Get or Put that is pending, if any. It may block briefly, and may break the link.
	Abandon()
}

// Loan is one registration: a peer's access to a buffer. It may outlive its link.
type Loan interface {
	// End is called once. The peer can neither read nor write the buffer afterwards.
	End()
}

// ErrPending is the result of a Get or Put that the device has not finished.
var ErrPending = errors.New("direct access is under way")
