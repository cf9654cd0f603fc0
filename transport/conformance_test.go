package transport_test

import (
	"testing"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/certtest"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/tcp"
	"github.com/muster-ft/muster/transport/transporttest"
)

type opener = func() (transport.Transport, error)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// throttled puts the fault injector round a transport, which must then still keep the contract.
func throttled(t *testing.T, open opener) opener {
	var faults btl.Faults
	faults.Throttle("", 200<<20)
	var faulty comm.Config
	check(t, faults.Option()(&faulty))
	return func() (transport.Transport, error) {
		opened, err := open()
		if err != nil {
			return nil, err
		}
		return faulty.Hooks.Wrap(opened), nil
	}
}

func openTCP() (transport.Transport, error) {
	return tcp.New(tcp.Config{Interfaces: []string{"127.0.0.1"}})
}

func TestTCP(t *testing.T)          { transporttest.Run(t, openTCP) }
func TestThrottledTCP(t *testing.T) { transporttest.Run(t, throttled(t, openTCP)) }

func TestTLS(t *testing.T) {
	config := certtest.NewAuthority().Issue(t).Config()
	transporttest.Run(t, func() (transport.Transport, error) {
		return tcp.New(tcp.Config{Interfaces: []string{"127.0.0.1"}, TLS: config})
	})
}
