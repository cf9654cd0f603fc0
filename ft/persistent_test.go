package ft_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/muster-ft/muster/ft"
)

func TestEveryStartReportsABadArgument(t *testing.T) {
	c, b := alone(t).World(), ft.Value(new(int))
	for words, p := range map[string]*ft.Persistent{
		"SendInit at rank 0: invalid argument: destination rank 1":   c.SendInit(b, 1, 0),
		"SsendInit at rank 0: invalid argument: tag -2":              c.SsendInit(b, 0, ft.AnyTag),
		"RecvInit at rank 0: invalid argument: source rank -4":       c.RecvInit(b, -4, 0),
		"type string holds a string":                                 c.SendInit(ft.Value(new(string)), 0, 0),
		"SendInit: invalid argument: the communicator is nil":        (*ft.Comm)(nil).SendInit(b, 0, 0),
		"RecvInit: invalid argument: the communicator is nil":        new(ft.Comm).RecvInit(b, 0, 0),
		"Start: invalid argument: the persistent request is nil":     nil,
		"muster: Start: invalid argument: the persistent request is": {},
	} {
		for range 2 {
			wantInvalid(t, ft.WaitAll(t.Context(), ft.StartAll(nil, p)...), words)
		}
	}
}

func TestAPersistentIsActiveUntilItsResultIsTaken(t *testing.T) {
	c, ctx := alone(t).World(), t.Context()
	got, sent := 0, 7
	receive := c.RecvInit(ft.Value(&got), 0, 0)
	refused := func() {
		t.Helper()
		wantInvalid(t, errorOf(receive.Start().Wait(ctx)), "Start at rank 0: invalid argument: the persistent request is still active")
	}

	first := receive.Start()
	refused()
	first.Cancel()
	refused()
	if _, err := first.Wait(ctx); !errors.Is(err, ft.ErrCanceled) {
		t.Fatalf("got %v, want ErrCanceled", err)
	}

	second := receive.Start()
	first.Cancel() // spent, so it must not reach the second
	if err := c.Send(ctx, ft.Value(&sent), 0, 0); err != nil {
		t.Fatal(err)
	}
	<-second.Done()
	refused()
	if status, err := second.Wait(ctx); err != nil || status.Count != 1 || got != sent {
		t.Errorf("got %d with %+v and %v", got, status, err)
	}
}

func TestOneOfConcurrentStartsWins(t *testing.T) {
	c := alone(t).World()
	send := c.SendInit(ft.Slice(make([]byte, 4<<20)), 0, 0)
	for range 20 {
		receive := c.Irecv(ft.Slice(make([]byte, 4<<20)), 0, 0)
		requests := make([]ft.Request, 8)
		var starters sync.WaitGroup
		for i := range requests {
			starters.Go(func() { requests[i] = send.Start() })
		}
		starters.Wait()
		refusals := 0
		for _, r := range requests {
			if _, err := r.Wait(t.Context()); err != nil {
				wantInvalid(t, err, "still active")
				refusals++
			}
		}
		if _, err := receive.Wait(t.Context()); err != nil || refusals != len(requests)-1 {
			t.Fatalf("%d of %d starts were refused, and the receive gave %v", refusals, len(requests), err)
		}
	}
}
