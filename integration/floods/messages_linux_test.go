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

// stream has rank 0 send n messages of so many bytes, which rank 1 is late to receive.
func stream(r *ranktest.Rank, c *ft.Comm, n, bytes int, send func(b ft.Buffer)) {
	words := ranktest.WordsIn(bytes)
	if r.Rank == 0 {
		send(ft.Slice(ranktest.Fill(words, 1)))
		r.Note("sent", "")
		return
	}
	lag(r)
	repeat(r, n, func(int) error {
		words[0] = 0
		_, err := c.Recv(r.Ctx, ft.Slice(words), 0, 0)
		if err == nil && words[0] != ranktest.Word(1, 0) {
			return errors.New("the message is wrong")
		}
		return err
	})
	r.Verify(words, 1)
}

// outstanding begins n requests before it waits for any.
func outstanding(r *ranktest.Rank, n int, begin func() ft.Request) {
	requests := make([]ft.Request, n)
	repeat(r, n, func(i int) error {
		requests[i] = begin()
		return nil
	})
	r.Note("sent", "")
	repeat(r, n, func(i int) error { return ft.WaitAll(r.Ctx, requests[i]) })
}

func TestSlowEagerSends(t *testing.T) {
	const n, bytes = 20_000, 8192
	flood(t, func(r *ranktest.Rank) {
		stream(r, r.World, n, bytes, func(b ft.Buffer) {
			repeat(r, n, func(int) error { return r.World.Send(r.Ctx, b, 1, 0) })
		})
	})
}

func TestSlowIsends(t *testing.T) {
	t.Parallel()
	for bytes, n := range map[int]int{8: 60_000, 8 << 10: 20_000, 32 << 10: 5000, 100 << 10: 1600, 1 << 20: 160} {
		t.Run(fmt.Sprint(bytes), func(t *testing.T) {
			flood(t, func(r *ranktest.Rank) {
				stream(r, r.World, n, bytes, func(b ft.Buffer) {
					outstanding(r, n, func() ft.Request { return r.World.Isend(b, 1, 0) })
				})
			})
		})
	}
}

// A synchronous send of this size carries its data, while it has the credit.
func TestSlowSynchronousSends(t *testing.T) {
	const n, bytes = 5000, 32 << 10
	flood(t, func(r *ranktest.Rank) {
		stream(r, r.World, n, bytes, func(b ft.Buffer) {
			outstanding(r, n, func() ft.Request { return r.World.Issend(b, 1, 0) })
		})
	})
}

func TestSlowBufferedSends(t *testing.T) {
	const n, bytes = 2000, 200 << 10
	flood(t, func(r *ranktest.Rank) {
		stream(r, r.World, n, bytes, func(b ft.Buffer) {
			repeat(r, n, func(int) error {
				err := r.World.Bsend(b, 1, 0)
				for ; errors.Is(err, ft.ErrNoBuffer) && r.Ctx.Err() == nil; err = r.World.Bsend(b, 1, 0) {
					time.Sleep(time.Millisecond)
				}
				return err
			})
		})
	})
}

func TestSlowValues(t *testing.T) {
	const n = 5000
	type parcel struct {
		Number int
		Bytes  []byte
	}
	flood(t, func(r *ranktest.Rank) {
		if r.Rank == 0 {
			bytes := make([]byte, 30_000)
			repeat(r, n, func(i int) error { return ft.SendValue(r.Ctx, r.World, parcel{i, bytes}, 1, 0) })
			return
		}
		lag(r)
		repeat(r, n, func(i int) error {
			got, _, err := ft.RecvValue[parcel](r.Ctx, r.World, 0, 0)
			if err == nil && got.Number != i {
				return fmt.Errorf("got parcel %d", got.Number)
			}
			return err
		})
	})
}

// Each send leaves an offer and its cancellation for a rank that reads neither.
func TestSlowSendsThatAreGivenUp(t *testing.T) {
	flood(t, func(r *ranktest.Rank) {
		if r.Must(r.World.Barrier(r.Ctx)); r.Rank == 0 {
			defer r.Freeze(1)()
			b := ft.Slice(make([]byte, 2<<20)) // too long to be pushed, after which a send may have to succeed
			repeat(r, 160, func(int) error {
				brief, cancel := context.WithTimeout(r.Ctx, time.Millisecond)
				defer cancel()
				r.Want(r.World.Send(brief, b, 1, 0), context.DeadlineExceeded)
				return nil
			})
		}
	})
}

func TestSlowActiveMessagesToASlowHandler(t *testing.T) {
	const n, bytes = 10_000, 16 << 10
	t.Parallel()
	// A rank whose own handler is running copies what it cannot send.
	for name, senders := range map[string]int{"one way": 1, "both ways": 2} {
		t.Run(name, func(t *testing.T) {
			flood(t, func(r *ranktest.Rank) {
				handled, done := 0, make(chan struct{})
				r.Must(r.World.Handle(0, func(_ int, _, data []byte) {
					if handled%100 == 0 {
						time.Sleep(5 * time.Millisecond)
					}
					if handled++; handled == n && len(data) == bytes {
						close(done)
					}
				}))
				if b := ft.Slice(make([]byte, bytes)); r.Rank < senders {
					repeat(r, n, func(int) error { return r.World.SendActive(r.Ctx, 1-r.Rank, 0, nil, b) })
				}
				if 1-r.Rank < senders {
					select {
					case <-done:
					case <-r.Ctx.Done():
						r.Fatal("not all the messages were handled")
					}
				}
			})
		})
	}
}
