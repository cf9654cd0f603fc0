package transports

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/tcp"
)

// panicky is a transport whose links panic in Send once it is armed.
type panicky struct {
	transport.Transport
	armed *atomic.Bool
}

func (panicky) Name() string { return "test.a" }

func (p panicky) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	link, err := p.Transport.Open(conn, dialed)
	return panickyLink{link, p.armed}, err
}

type panickyLink struct {
	transport.Link
	armed *atomic.Bool
}

func (l panickyLink) Send(head, payload []byte) bool {
	if l.armed.Load() {
		panic("a bug in a link")
	}
	return l.Link.Send(head, payload)
}

func TestAPanicInACustomLinkIsTheDeathOfItsRank(t *testing.T) {
	var armed atomic.Bool
	custom := ft.WithCustomTransport("test.a", func() (transport.Transport, error) {
		inner, err := tcp.New(tcp.Config{})
		return panicky{inner, &armed}, err
	})
	spec := ranktest.Spec{
		Ranks: 2, Transport: "test.a", Lost: []int{1}, ExitCode: 2, Options: func(int) []ft.Option { return []ft.Option{custom} },
	}
	result := ranktest.Run(t, spec, func(r *ranktest.Rank) {
		if barrier(r); r.Rank == 0 {
			r.Note("through", "")
			_, err := r.World.Recv(r.Ctx, ft.Buffer{}, 1, 0)
			r.Want(err, ft.ErrProcFailed)
			return
		}
		defer r.Job.Close(r.Ctx)
		r.AwaitNote("through")
		armed.Store(true)
		r.Fatalf("Send returned %v", r.World.Send(r.Ctx, ft.Buffer{}, 0, 0))
	})
	if !strings.Contains(result.Output, "panic: a bug in a link") || !strings.Contains(result.Output, "panickyLink.Send") {
		t.Errorf("the panic and its stack were not printed:\n%s", result.Output)
	}
}
