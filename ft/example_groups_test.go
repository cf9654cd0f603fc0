package ft_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-ft/muster/ft"
)

// inJob runs body between Init and Close.
func inJob(body func(ctx context.Context, job *ft.Job, world *ft.Comm)) {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)
	body(ctx, job, job.World())
	check(job.Close(ctx))
}

// neighbours returns the ranks on either side in a ring.
func neighbours(c *ft.Comm) (previous, next int) {
	return (c.Rank() + c.Size() - 1) % c.Size(), (c.Rank() + 1) % c.Size()
}

// Options take precedence over the environment.
func ExampleInit() {
	ctx := context.Background()
	job, err := ft.Init(ctx, ft.WithTransports("tcp"), ft.WithInterfaces("127.0.0.0/8"), ft.WithLeaseTTL(5*time.Second))
	check(err)
	defer job.Leave(ctx)

	fmt.Println("rank", job.World().Rank(), "of", job.World().Size())
	check(job.Close(ctx))
	fmt.Println(errors.Is(context.Cause(job.Context()), ft.ErrClosed))
	// Output:
	// rank 0 of 1
	// true
}

func ExampleJob_Metrics() {
	inJob(func(ctx context.Context, job *ft.Job, world *ft.Comm) {
		previous, next := neighbours(world)
		_, err := world.Sendrecv(ctx, ft.Slice([]byte("ping")), next, 0, ft.Slice(make([]byte, 4)), previous, 0)
		check(err)
		counted := false
		for metric := range job.Metrics() {
			counted = counted || metric.Counter && metric.Value > 0
		}
		fmt.Println("traffic was counted:", counted)
	})
	// Output: traffic was counted: true
}

// Peers on the same host reach this memory directly.
func ExampleAlloc() {
	inJob(func(ctx context.Context, job *ft.Job, world *ft.Comm) {
		field, err := ft.Alloc[float64](job, 1<<16)
		check(err)
		if world.Rank() == 0 {
			field[0] = 1.5
		}
		check(world.Bcast(ctx, ft.Slice(field), 0))
		fmt.Println(field[:2])
		check(ft.Free(job, field))
	})
	// Output: [1.5 0]
}

func ExampleComm_Split() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const columns = 4
		row, err := world.Split(ctx, world.Rank()/columns, world.Rank())
		check(err)
		first, _ := row.Translate(0, world)
		fmt.Println("this row begins at rank", first)
		check(row.Free())
	})
	// Output: this row begins at rank 0
}

// The receive is posted first, so that no rank of the ring waits for another.
func ExampleComm_Send() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const tag = 7
		previous, next := neighbours(world)
		inbox := make([]int32, 8)
		receive := world.Irecv(ft.Slice(inbox), previous, tag)
		check(world.Send(ctx, ft.Slice([]int32{1, 2, 3}), next, tag))
		status, err := receive.Wait(ctx)
		check(err)
		fmt.Println(inbox[:status.Count], "with tag", status.Tag)
	})
	// Output: [1 2 3] with tag 7
}

// Mprobe claims a message of unknown length, so that no other goroutine can receive it.
func ExampleComm_Mprobe() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		_, next := neighbours(world)
		check(world.Bsend(ft.Slice([]byte("of any length")), next, 0))
		message, err := world.Mprobe(ctx, ft.AnySource, ft.AnyTag)
		check(err)
		text := make([]byte, message.Status().Count)
		_, err = message.Recv(ctx, ft.Slice(text))
		check(err)
		fmt.Println(string(text))
	})
	// Output: of any length
}

func ExampleSendValue() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		previous, next := neighbours(world)
		sent := make(chan error)
		go func() { sent <- ft.SendValue(ctx, world, map[string][]int{"primes": {2, 3, 5}}, next, 0) }()
		table, _, err := ft.RecvValue[map[string][]int](ctx, world, previous, 0)
		check(errors.Join(err, <-sent))
		fmt.Println(table)
	})
	// Output: map[primes:[2 3 5]]
}

// An active message needs no receive.
func ExampleComm_Handle() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const store = 1
		stored := make(chan string, 1)
		check(world.Handle(store, func(_ int, key, value []byte) { stored <- fmt.Sprintf("%s=%s", key, value) }))
		_, next := neighbours(world)
		check(world.SendActive(ctx, next, store, []byte("colour"), ft.Slice([]byte("red"))))
		fmt.Println(<-stored)
	})
	// Output: colour=red
}

// Each rank swaps edges with both of its neighbours.
func ExampleWaitAll() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const rightward, leftward = 0, 1
		previous, next := neighbours(world)
		cells := []int{0, 10, 20, 30, 0}
		check(ft.WaitAll(ctx,
			world.Irecv(ft.Value(&cells[0]), previous, rightward),
			world.Irecv(ft.Value(&cells[4]), next, leftward),
			world.Isend(ft.Value(&cells[3]), next, rightward),
			world.Isend(ft.Value(&cells[1]), previous, leftward),
		))
		fmt.Println(cells)
	})
	// Output: [30 10 20 30 10]
}

func ExampleComm_Allgather() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		own, all := 100+world.Rank(), make([]int, world.Size())
		check(world.Allgather(ctx, ft.Value(&own), ft.Slice(all)))
		fmt.Println(all)
	})
	// Output: [100]
}

// This reduction does the work of MPI_MAXLOC, in place.
func ExampleNewOp() {
	type located struct {
		Value float64
		Rank  int
	}
	greatest := ft.NewOp(func(in, inout []located) {
		for i := range in {
			if in[i].Value >= inout[i].Value {
				inout[i] = in[i]
			}
		}
	}, false)
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		peak := located{Value: 2.5, Rank: world.Rank()}
		check(world.Allreduce(ctx, ft.Value(&peak), ft.Value(&peak), greatest))
		fmt.Printf("%+v\n", peak)
	})
	// Output: {Value:2.5 Rank:0}
}

// Every rank learns the AND of all flags, and goes on working meanwhile.
func ExampleComm_Iagree() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const converged, saved = 1, 2
		vote := world.Iagree(converged | saved)
		flags, err := vote.Wait(ctx)
		if errors.Is(err, ft.ErrProcFailed) {
			world.AckFailed(world.Size()) // the flags are valid all the same
		} else {
			check(err)
		}
		fmt.Println("converged:", flags&converged != 0, "failed:", len(world.Failed()))
	})
	// Output: converged: true failed: 0
}

// Spares take the place of the dead. With too few, the job goes on smaller.
func ExampleComm_Replace() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		check(world.Revoke())
		mended, err := world.Replace(ctx, time.Second)
		if errors.Is(err, ft.ErrNoSpare) {
			mended, err = world.Shrink(ctx)
		}
		check(err)
		fmt.Println("ranks:", mended.Size())
	})
	// Output: ranks: 1
}

// Each rank draws a ticket from a counter at rank 0.
func ExampleWindow() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		counter, one, ticket := int64(41), int64(1), int64(0)
		window, err := world.NewWindow(ctx, ft.Value(&counter))
		check(err)
		check(window.Lock(ctx, 0, ft.Shared))
		check(window.FetchAndOp(ft.Value(&one), ft.Value(&ticket), 0, 0, ft.Sum))
		check(window.Unlock(ctx, 0))
		check(window.Free(ctx))
		fmt.Println("ticket", ticket, "counter", counter)
	})
	// Output: ticket 41 counter 42
}

func ExampleError() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		check(world.Revoke())
		err := world.Barrier(ctx)
		if detail, ok := errors.AsType[*ft.Error](err); ok {
			fmt.Println(detail.Op, errors.Is(err, ft.ErrRevoked), ft.Recoverable(err))
		}
	})
	// Output: Barrier true true
}
