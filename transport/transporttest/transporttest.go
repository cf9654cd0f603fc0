// Package transporttest checks that a transport keeps the contract of package transport. Muster's own
// transports pass the same checks.
//
//	func TestConformance(t *testing.T) { transporttest.Run(t, mytransport.New) }
//
// A later release may add checks of that contract.
package transporttest

import (
	"testing"

	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/conformance"
)

// Run runs each check as a subtest. For each it calls open twice, first for the end that dials and then
// for the one that accepts, links the two within this process, and closes them afterwards. A link that is a
// [transport.Parker], is [transport.Direct] or has a [transport.Lender] gets the checks of that ability too.
func Run(t *testing.T, open func() (transport.Transport, error)) {
	t.Helper()
	conformance.Subject{Open: open}.Run(t)
}
