// Farm prints the SHA-256 of every regular file under a directory, as sha256sum does, sorted by path.
//
//	muster run -n 4 --kill 2@100ms ./examples/farm DIR
//
// Rank 0 is the manager: it hands out one file at a time and prints the answers. When a worker dies
// its file goes to another, and when none is left the manager does the work. Nothing is revoked or
// shrunk, because live ranks can go on talking on a communicator that has dead members.
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/muster-ft/muster/ft"
)

const managerRank = 0

// Message tags, and what such a message holds.
const (
	tagTask       = iota // to a worker: a path
	tagStop              // to a worker: nothing
	tagDigest            // to the manager: the file's digest
	tagUnreadable        // to the manager: the text of an error
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("farm: ")
	if len(os.Args) != 2 {
		log.Fatal("usage: farm DIR")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string) error {
	job, err := ft.Init(ctx)
	if err != nil {
		return err
	}
	defer job.Leave(ctx)

	if world := job.World(); world.Rank() == managerRank {
		err = manage(ctx, world, dir, os.Stdout)
	} else {
		err = work(ctx, world)
	}
	if err != nil && !errors.Is(err, errUnreadable) {
		return err
	}
	return errors.Join(err, job.Close(ctx))
}

// receive takes the next message from source, whatever its tag and length.
func receive(ctx context.Context, c *ft.Comm, source int) (ft.Status, []byte, error) {
	status, err := c.Probe(ctx, source, ft.AnyTag)
	if err != nil {
		return status, nil, err
	}
	body := make([]byte, status.Bytes)
	status, err = c.Recv(ctx, ft.Slice(body), status.Source, status.Tag)
	return status, body, err
}
