package self

import (
	"testing"

	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/transporttest"
)

// loopback has the suite run the checks that apply to a link with one end.
type loopback struct{ transport.Transport }

func (loopback) LinkToSelf() transport.Link { return New() }

func TestConformance(t *testing.T) {
	transporttest.Run(t, func() (transport.Transport, error) { return loopback{}, nil })
}
