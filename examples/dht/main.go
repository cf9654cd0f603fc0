// Dht fills a distributed hash table through a window, and reads it all back though a rank dies.
//
//	muster run -n 4 --kill 2@200ms ./examples/dht
//
// Every entry is on two ranks. The live ranks go on locking each other's memory after a death, so
// nothing is revoked and the window is never rebuilt. They only take over the dead rank's share of the work.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/muster-ft/muster/ft"
)

var (
	entries = flag.Int("entries", 20000, "entries to store")
	buckets = flag.Int("buckets", 8192, "buckets on each rank")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("dht: ")
	if flag.Parse(); flag.NArg() > 0 || *entries < 0 || *buckets < 1 {
		log.Fatal("usage: dht [-entries N] [-buckets N]")
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	job, err := ft.Init(ctx)
	if err != nil {
		return err
	}
	defer job.Leave(ctx)
	if err := fillAndCheck(ctx, job.World(), os.Stdout); err != nil {
		return err
	}
	return job.Close(ctx)
}

func fillAndCheck(ctx context.Context, c *ft.Comm, output io.Writer) error {
	var t *table
	c, err := everywhere(ctx, c, func(c *ft.Comm) (err error) {
		t, err = newTable(ctx, c, *buckets)
		return err
	})
	if err != nil {
		return err
	}

	// Storing twice does no harm, so after a death the survivors simply divide the entries again.
	each := func(act func(word string, count int64) error) func(*ft.Comm) error {
		return func(c *ft.Comm) error {
			for i := c.Rank(); i < *entries; i += c.Size() {
				if err := act(fmt.Sprint("word-", i), int64(i+1)); err != nil {
					return err
				}
			}
			return nil
		}
	}
	if c, err = everywhere(ctx, c, each(func(word string, count int64) error { return t.store(ctx, word, count) })); err != nil {
		return err
	}
	if c, err = everywhere(ctx, c, each(func(word string, want int64) error {
		count, err := t.load(ctx, word)
		if err == nil && count != want {
			err = fmt.Errorf("%s is %d, not %d", word, count, want)
		}
		return err
	})); err != nil {
		return err
	}
	if c.Rank() == 0 {
		fmt.Fprintf(output, "%d entries stored and found, with %d of %d ranks left\n", *entries, c.Size(), t.ranks)
	}
	// After a death Free reports it, and still frees the window.
	if err := t.window.Free(ctx); !ft.Recoverable(err) {
		return err
	}
	return nil
}

// everywhere repeats work until all the ranks of a communicator have finished it, and returns that one.
func everywhere(ctx context.Context, c *ft.Comm, work func(*ft.Comm) error) (*ft.Comm, error) {
	for {
		succeeded := uint64(1)
		if err := work(c); ft.Recoverable(err) {
			succeeded = 0
		} else if err != nil {
			return nil, err
		}
		allSucceeded, err := c.Agree(ctx, succeeded)
		if err == nil && allSucceeded == 1 {
			return c, nil
		}
		if c, err = c.Shrink(ctx); err != nil {
			return nil, err
		}
	}
}
