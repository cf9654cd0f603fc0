//go:build slow

package floods

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestSlowCollectivesThatRunAhead(t *testing.T) {
	const n, bytes = 10_000, 16 << 10
	t.Parallel()
	for name, run := range map[string]func(r *ranktest.Rank, words []uint64){
		"Bcast": func(r *ranktest.Rank, words []uint64) {
			repeat(r, n, func(int) error { return r.World.Bcast(r.Ctx, ft.Slice(words), 0) })
		},
		"Ibcast": func(r *ranktest.Rank, words []uint64) {
			outstanding(r, n, func() ft.Request { return r.World.Ibcast(ft.Slice(words), 0) })
		},
		"Iallreduce": func(r *ranktest.Rank, words []uint64) {
			outstanding(r, n, func() ft.Request { return r.World.Iallreduce(ft.Slice(words), ft.Slice(words), ft.Max) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			flood(t, func(r *ranktest.Rank) {
				words := ranktest.WordsIn(bytes)
				if r.Rank == 0 {
					ranktest.Fill(words, 1)
				} else {
					lag(r)
				}
				run(r, words)
				r.Verify(words, 1)
			})
		})
	}
}

func TestSlowOutstandingAgreements(t *testing.T) {
	flood(t, func(r *ranktest.Rank) {
		// The child runs ahead of the root, which would have to keep its contributions.
		if r.Rank == 0 {
			lag(r)
		}
		futures := make([]*ft.Future[uint64], 100_000)
		for i := range futures {
			futures[i] = r.World.Iagree(uint64(i))
		}
		r.Note("sent", "")
		repeat(r, len(futures), func(i int) error {
			flags, err := futures[i].Wait(r.Ctx)
			if err == nil && flags != uint64(i) {
				return fmt.Errorf("agreed on %d", flags)
			}
			return err
		})
	})
}

func TestSlowCreations(t *testing.T) {
	const n = 1000
	t.Parallel()
	for name, create := range map[string]func(r *ranktest.Rank) (*ft.Comm, error){
		"Dup":    func(r *ranktest.Rank) (*ft.Comm, error) { return r.World.Dup(r.Ctx) },
		"Shrink": func(r *ranktest.Rank) (*ft.Comm, error) { return r.World.Shrink(r.Ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			flood(t, func(r *ranktest.Rank) {
				// Whatever keeps a freed communicator keeps its window's memory, and a message that nobody received.
				repeat(r, n, func(i int) error {
					c, err := create(r)
					r.Must(err)
					w, err := c.NewWindow(r.Ctx, ft.Slice(ranktest.Fill(ranktest.WordsIn(160<<10), i)))
					return errors.Join(err, w.Free(r.Ctx), c.Send(r.Ctx, ft.Slice(make([]byte, 8192)), 1-r.Rank, 0), c.Free())
				})
				r.Eventually("the communicators to go", func() bool { return r.Metric("muster_contexts") <= 2 })
			})
		})
	}
}

func TestSlowMessagesForACommunicatorThatIsNotYetMade(t *testing.T) {
	const n, bytes = 20_000, 8192
	flood(t, func(r *ranktest.Rank) {
		if r.Must(r.World.Barrier(r.Ctx)); r.Rank == 1 {
			c, err := r.World.Dup(r.Ctx)
			r.Must(err)
			stream(r, c, n, bytes, nil)
			return
		}
		r.Eventually("the other rank's part of Dup", func() bool { return r.Metric("muster_queue_length", "queue", "unexpected") > 0 })
		thaw := r.Freeze(1)
		c, err := r.World.Dup(r.Ctx)
		r.Must(err)
		stream(r, c, n, bytes, func(b ft.Buffer) {
			issued := 0
			outstanding(r, n, func() ft.Request {
				if issued++; issued == n {
					thaw()
				}
				return c.Isend(b, 1, 0)
			})
		})
	})
}

func TestSlowMessagesForAFreedCommunicator(t *testing.T) {
	flood(t, func(r *ranktest.Rank) {
		c, err := r.World.Dup(r.Ctx)
		if r.Must(err); r.Rank == 1 {
			r.Must(c.Free())
			return
		}
		b := ft.Slice(make([]byte, 8192))
		repeat(r, 20_000, func(int) error {
			// One that finds no credit waits for a receive that never comes.
			brief, cancel := context.WithTimeout(r.Ctx, 5*time.Millisecond)
			defer cancel()
			if err := c.Send(brief, b, 1, 0); !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			return nil
		})
	})
}
