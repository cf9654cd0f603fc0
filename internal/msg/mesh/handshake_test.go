package mesh

import (
	"net"
	"testing"
	"time"
)

// A transport within one process is likely to use net.Pipe, which takes no deadline once the other end has closed.
func TestAnExchangeStandsThoughThePeerHangsUpAfterIt(t *testing.T) {
	near, far := net.Pipe()
	defer hangUp(near)
	if err := within(t.Context(), near, time.Minute, far.Close); err != nil {
		t.Error(err)
	}
}
