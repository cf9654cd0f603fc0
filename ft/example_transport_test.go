package ft_test

import (
	"context"
	"fmt"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/tcp"
)

// backplane is TCP on one interface, under a name of its own.
type backplane struct{ transport.Transport }

func (backplane) Name() string { return "acme.backplane" }

func openBackplane() (transport.Transport, error) {
	t, err := tcp.New(tcp.Config{Interfaces: []string{"127.0.0.1"}})
	return backplane{t}, err
}

// Ranks that both have the transport prefer it to plain TCP. The folder examples/unixsock has one written from scratch.
func ExampleWithCustomTransport() {
	ctx := context.Background()
	job, err := ft.Init(ctx, ft.WithCustomTransport("acme.backplane", openBackplane))
	check(err)
	defer job.Leave(ctx)

	fmt.Println("rank", job.World().Rank(), "of", job.World().Size())
	check(job.Close(ctx))
	// Output: rank 0 of 1
}
