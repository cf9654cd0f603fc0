// Ring passes a megabyte round its ranks over the example transport, and goes on if one of them dies.
//
//	go build -o bin/ ./ring
//	muster run -n 4 --transport example.unix --kill 2@100ms bin/ring
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"

	"example.com/unixsock"
)

const rounds, size = 100, 1 << 20

func main() {
	ctx := context.Background()
	job, err := ft.Init(ctx, ft.WithCustomTransport(unixsock.Name, unixsock.New))
	if err != nil {
		log.Fatal(err)
	}
	c, err := resilient.Run(ctx, job.World(), resilient.Config{}, pass)
	if err != nil {
		log.Fatal(err)
	}
	if c.Rank() == 0 {
		fmt.Printf("%d rounds on %d ranks, %.0f MiB sent over %s\n", rounds, c.Size(), sentOver(job, unixsock.Name)/(1<<20), unixsock.Name)
	}
	if err := job.Close(ctx); err != nil {
		log.Fatal(err)
	}
}

// pass starts again from the first round after a death.
func pass(ctx context.Context, e *resilient.Epoch) error {
	c, got := e.Comm(), make([]byte, size)
	previous, next := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
	for round := range rounds {
		time.Sleep(10 * time.Millisecond) // stands for real work
		message := func(rank int) []byte { return bytes.Repeat([]byte{byte(rank), byte(round)}, size/2) }
		if _, err := c.Sendrecv(ctx, ft.Slice(message(c.Rank())), next, 0, ft.Slice(got), previous, 0); err != nil {
			return err
		}
		if !bytes.Equal(got, message(previous)) {
			return fmt.Errorf("round %d brought the wrong bytes", round)
		}
	}
	return nil
}

func sentOver(job *ft.Job, transport string) (bytes float64) {
	for m := range job.Metrics() {
		if m.Name == "muster_rail_bytes_total" && m.Labels["transport"] == transport && m.Labels["direction"] == "sent" {
			bytes += m.Value
		}
	}
	return bytes
}
