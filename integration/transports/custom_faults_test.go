package transports

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
	"github.com/muster-ft/muster/internal/testing/memlink"
	"github.com/muster-ft/muster/transport"
)

var errAdapter = errors.New("the adapter is down")

// buggy is a sound transport with the one bug that it is named after.
type buggy struct {
	transport.Transport
	bug   string
	calls *atomic.Int32
}

// strikes is for a bug that passes after some calls.
func (b buggy) strikes(bug string) bool { return b.bug == bug && b.calls.Add(1) <= 8 }

func (b buggy) Listen(wide bool, accept func(net.Conn)) error {
	if b.bug == "Listen fails" {
		return errAdapter
	}
	return b.Transport.Listen(wide, accept)
}

func (b buggy) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	link, err := b.Transport.Open(conn, dialed)
	switch {
	case b.bug == "no link":
		return nil, err
	case b.strikes("Open fails"):
		link.Close(0)
		return nil, errAdapter
	}
	return buggyLink{link, link.(transport.Direct), b}, err
}

type buggyLink struct {
	transport.Link
	transport.Direct
	of buggy
}

func (l buggyLink) Traits() transport.Traits {
	traits := l.Link.Traits()
	switch l.of.bug {
	case "no chunk":
		traits.Chunk = 0
	case "no bandwidth":
		traits.Cost.Copy.Bandwidth = math.NaN()
	}
	return traits
}

func (l buggyLink) Start(watcher transport.Watcher, sink transport.Sink) error {
	if l.of.strikes("Start fails") {
		return errAdapter
	}
	return l.Link.Start(watcher, sink)
}

func (l buggyLink) Get(dst []byte, from transport.Region, offset int) (int, error) {
	if l.of.bug == "always sealed" {
		return 0, transport.ErrSealed
	}
	return l.Direct.Get(dst, from, offset)
}

func TestTheBugsOfACustomTransportAreHeard(t *testing.T) {
	etcd := ft.WithEtcd(etcdtest.Start(t))
	for bug, c := range map[string]struct {
		failure string
		warns   bool
	}{
		"Listen fails":  {failure: "transport test.a: the adapter is down"},
		"no link":       {failure: "transport test.a: Open gave neither"},
		"no chunk":      {failure: "transport test.a: its Traits.Chunk is 0"},
		"no bandwidth":  {failure: "transport test.a: its Traits.Cost.Copy.Bandwidth is NaN"},
		"Open fails":    {warns: true},
		"Start fails":   {warns: true},
		"always sealed": {},
	} {
		t.Run(bug, func(t *testing.T) {
			t.Parallel()
			core, logs := observer.New(zap.WarnLevel)
			calls := new(atomic.Int32)
			options := []ft.Option{
				etcd, ft.WithLogger(zap.New(core)), ft.WithTransports("test.a"),
				ft.WithCustomTransport("test.a", func() (transport.Transport, error) { return buggy{memlink.New("test.a"), bug, calls}, nil }),
			}
			_, err := exchangeInProcess(t, [2][]ft.Option{options, options})
			if (err != nil) != (c.failure != "") || !strings.Contains(fmt.Sprint(err), c.failure) {
				t.Fatalf("the job ended with: %v", err)
			}
			warnings := logs.FilterMessage("cannot make a link").FilterField(zap.String("transport", "test.a")).FilterField(zap.Error(errAdapter))
			if n := warnings.Len(); (n > 0) != c.warns || n > 2 {
				t.Errorf("two ranks logged %v", logs.All())
			}
		})
	}
}
