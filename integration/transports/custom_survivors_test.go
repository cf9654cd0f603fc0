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

// spoilable is a custom transport whose links, at one rank, can be given a bug while the job runs.
type spoilable struct {
	transport.Transport
	panics, lacksChunk atomic.Bool
}

func (s *spoilable) spec(ranks int) ranktest.Spec {
	custom := ft.WithCustomTransport(s.Name(), func() (_ transport.Transport, err error) {
		s.Transport, err = tcp.New(tcp.Config{})
		return s, err
	})
	return ranktest.Spec{Ranks: ranks, Transport: s.Name(), Lost: []int{1}, Options: func(int) []ft.Option { return []ft.Option{custom} }}
}

func (*spoilable) Name() string { return "test.a" }

func (s *spoilable) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	link, err := s.Transport.Open(conn, dialed)
	return spoilableLink{link, s}, err
}

type spoilableLink struct {
	transport.Link
	of *spoilable
}

func (l spoilableLink) Traits() transport.Traits {
	traits := l.Link.Traits()
	if l.of.lacksChunk.Load() {
		traits.Chunk = 0
	}
	return traits
}

func (l spoilableLink) Send(head, payload []byte) bool {
	if l.of.panics.Load() {
		panic("a bug in a link")
	}
	return l.Link.Send(head, payload)
}

// linkFirstTwo returns at rank 1 once rank 0 has had a message from it.
func linkFirstTwo(r *ranktest.Rank) {
	switch r.Rank {
	case 0:
		receive(r, ranktest.WordsIn(8), 1, 0)
		r.Note("linked", "")
	case 1:
		r.Must(r.World.Send(r.Ctx, ft.Slice(ranktest.Fill(ranktest.WordsIn(8), 0)), 0, 0))
		r.AwaitNote("linked")
	}
}

func TestAPanicInACustomLinkIsTheDeathOfItsRank(t *testing.T) {
	var custom spoilable
	spec := custom.spec(2)
	spec.ExitCode = 2
	result := ranktest.Run(t, spec, func(r *ranktest.Rank) {
		if linkFirstTwo(r); r.Rank == 0 {
			_, err := r.World.Recv(r.Ctx, ft.Buffer{}, 1, 0)
			r.Want(err, ft.ErrProcFailed)
			return
		}
		defer func() { r.Must(r.Job.Close(r.Ctx)) }()
		custom.panics.Store(true)
		r.Fatalf("Send returned %v", r.World.Send(r.Ctx, ft.Buffer{}, 0, 0))
	})
	if !strings.Contains(result.Output, "panic: a bug in a link") || !strings.Contains(result.Output, "spoilableLink.Send") {
		t.Errorf("the panic and its stack were not printed:\n%s", result.Output)
	}
}

func TestARankThatDialsAnUnusableLinkFailsAlone(t *testing.T) {
	var custom spoilable
	ranktest.Run(t, custom.spec(3), func(r *ranktest.Rank) {
		if linkFirstTwo(r); r.Rank == 1 {
			custom.lacksChunk.Store(true)
			r.Want(r.World.Send(r.Ctx, ft.Slice(ranktest.WordsIn(mib)), 2, 0), ft.ErrInvalid)
			r.Note("dialed", "")
			r.AwaitNote("recovered")
			r.Die()
		}
		if r.Rank == 2 {
			r.AwaitNote("dialed") // its receive would dial too, and might make a good link first
		}
		_, err := r.World.Recv(r.Ctx, ft.Slice(ranktest.WordsIn(mib)), 1, 1)
		r.Want(err, ft.ErrProcFailed)
		rest, err := r.World.Shrink(r.Ctx)
		if r.Must(err); rest.Size() != 2 {
			r.Fatalf("%d ranks are left", rest.Size())
		}
		if r.Rank == 0 {
			r.Note("recovered", "")
		}
	})
}
