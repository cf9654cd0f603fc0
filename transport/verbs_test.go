//go:build verbs

package transport_test

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/conformance"
	"github.com/muster-ft/muster/transport/verbs"
)

// These tests need the devices of the lab in integration/verbs.

// softRoCE is the subject of transporttest.Run, and memory that stays registered besides.
func softRoCE() conformance.Subject {
	var dials bool
	var dialersMemory *alloc.Registered
	return conformance.Subject{
		Open: func() (transport.Transport, error) {
			device, memory := "rxe_b0", new(alloc.Registered)
			if dials = !dials; dials {
				device, dialersMemory = "rxe_a0", memory
			}
			return verbs.New(verbs.Config{Devices: []string{device}, Interfaces: []string{"127.0.0.1"}, Memory: memory})
		},
		Alloc: func(_ testing.TB, size int) []byte {
			memory := make([]byte, size)
			dialersMemory.Add(memory)
			return memory
		},
		Has:            conformance.Parks | conformance.Lends | conformance.Queues,
		BreaksOnDenial: true,
	}
}

func TestVerbs(t *testing.T) { softRoCE().Run(t) }

func TestThrottledVerbs(t *testing.T) {
	s := softRoCE()
	s.Open = throttled(t, s.Open)
	s.Run(t)
}

func TestASetupThatIsNotAnsweredEnds(t *testing.T) {
	open := softRoCE().Open
	dialer, acceptor := must(open())(t), must(open())(t)
	accepted := make(chan net.Conn, 1)
	check(t, acceptor.Listen(false, func(conn net.Conn) { accepted <- conn }))
	routes := must(dialer.Routes(acceptor.Card(), true))(t)
	conn := must(routes[0].Addresses[0](t.Context()))(t)
	silent := <-accepted
	// Hanging up ends a setup that would wait for ever, with another error.
	defer time.AfterFunc(30*time.Second, func() { _ = silent.Close() }).Stop()
	if _, err := dialer.Open(conn, true); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the setup ended with %v", err)
	}
	check(t, errors.Join(conn.Close(), silent.Close(), dialer.Close(), acceptor.Close()))
}
