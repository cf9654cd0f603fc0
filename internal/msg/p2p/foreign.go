package p2p

import (
	"fmt"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Foreign is the error of a receive in the Collective space whose message has another Meta or size.
// The buffer is unchanged.
type Foreign struct{ Sent, Expected int }

func (f Foreign) Error() string {
	return fmt.Sprintf("a message of %d bytes belongs to another collective than the receive of %d", f.Sent, f.Expected)
}

// Unwrap returns the class of the error.
func (Foreign) Unwrap() error { return fault.ErrTruncated }
