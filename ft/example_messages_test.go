package ft_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-ft/muster/ft"
)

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

// An exchange is described once, and started in each step.
func ExampleStartAll() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		previous, next := neighbours(world)
		var out, in int
		exchange := []*ft.Persistent{world.RecvInit(ft.Value(&in), previous, 0), world.SendInit(ft.Value(&out), next, 0)}
		var requests []ft.Request
		for range 3 {
			out = in + 10
			requests = ft.StartAll(requests[:0], exchange...)
			check(ft.WaitAll(ctx, requests...))
		}
		fmt.Println(in)
	})
	// Output: 30
}

// Each Start gives a new request, which must be spent before the next Start.
func ExamplePersistent_Start() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		previous, next := neighbours(world)
		tick := world.SsendInit(ft.Buffer{}, next, 0)
		sent := tick.Start()
		_, err := tick.Start().Wait(ctx)
		fmt.Println("too soon:", errors.Is(err, ft.ErrInvalid))
		check(ft.WaitAll(ctx, sent, world.Irecv(ft.Buffer{}, previous, 0)))
		check(ft.WaitAll(ctx, tick.Start(), world.Irecv(ft.Buffer{}, previous, 0)))
	})
	// Output: too soon: true
}

// The blocks go in the order in which they are listed.
func ExampleIndexed() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		previous, next := neighbours(world)
		picked, word := ft.Indexed([]byte("muster"), []int{5, 1}, []int{1, 3}), make([]byte, 4)
		_, err := world.Sendrecv(ctx, picked, next, 0, ft.Slice(word), previous, 0)
		check(err)
		fmt.Println(string(word))
	})
	// Output: rust
}

// A synchronous send shows that its receive has begun. ProcNull spares the ends of a chain a special case.
func ExampleComm_Ssend() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		previous, next := world.Rank()-1, world.Rank()+1
		if previous < 0 {
			previous = ft.ProcNull
		}
		if next == world.Size() {
			next = ft.ProcNull
		}
		hops := 0
		_, err := world.Recv(ctx, ft.Value(&hops), previous, 0)
		check(err)
		hops++
		check(world.Ssend(ctx, ft.Value(&hops), next, 0))
		fmt.Println("hops:", hops)
	})
	// Output: hops: 1
}

// A probe gives the length of a message before there is a buffer for it.
func ExampleComm_Probe() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		previous, next := neighbours(world)
		sending := world.Issend(ft.Slice([]int{2, 3, 5}), next, 0)
		status, err := world.Probe(ctx, previous, 0)
		check(err)
		primes := make([]int, status.Count)
		_, err = world.Recv(ctx, ft.Slice(primes), previous, 0)
		check(errors.Join(err, ft.WaitAll(ctx, sending)))
		_, more, err := world.Iprobe(previous, 0)
		check(err)
		fmt.Println(primes, "more:", more)
	})
	// Output: [2 3 5] more: false
}

// A rank waits for work or for the order to stop, and withdraws the other receive.
func ExampleWaitAny() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const work, stop = 0, 1
		previous, next := neighbours(world)
		requests := []ft.Request{work: world.Irecv(ft.Buffer{}, previous, work), stop: world.Irecv(ft.Buffer{}, previous, stop)}
		check(world.Send(ctx, ft.Buffer{}, next, stop))
		first, _, err := ft.WaitAny(ctx, requests...)
		check(err)
		requests[work].Cancel()
		_, final, err := requests[work].Test()
		fmt.Println(first == stop, final, errors.Is(err, ft.ErrCanceled))
	})
	// Output: true true true
}

// These errors are the caller's to put right, and leave the communicator usable.
func ExampleError_arguments() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		previous, next := neighbours(world)
		fmt.Println(errors.Is(world.Send(ctx, ft.Slice([]string{"holds a pointer"}), next, 0), ft.ErrInvalid))
		fmt.Println(errors.Is(world.Bsend(ft.Slice(make([]byte, 65<<20)), next, 0), ft.ErrNoBuffer))
		start := make([]byte, 2)
		_, err := world.Sendrecv(ctx, ft.Slice([]byte("too long")), next, 0, ft.Slice(start), previous, 0)
		fmt.Println(errors.Is(err, ft.ErrTruncated), string(start))
	})
	// Output:
	// true
	// true
	// true to
}

// Each rank passes a column of its matrix to the next one round the ring.
func ExampleStrided() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)

	const rows, columns = 3, 2
	matrix, column := []int{1, 2, 3, 4, 5, 6}, make([]int, rows)
	c := job.World()
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	status, err := c.Sendrecv(ctx, ft.Strided(matrix[1:], rows, 1, columns), next, 0, ft.Slice(column), previous, 0)
	check(err)
	fmt.Println(status.Count, column)
	check(job.Close(ctx))
	// Output: 3 [2 4 6]
}

// Each rank passes the inside of its matrix to the next one round the ring.
func ExampleSubarray() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)

	matrix, inside := []int{
		0, 0, 0, 0,
		0, 1, 2, 0,
		0, 3, 4, 0,
	}, make([]int, 4)
	box := ft.Subarray(matrix, []int{3, 4}, []int{1, 1}, []int{2, 2})
	c := job.World()
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	_, err = c.Sendrecv(ctx, box, next, 0, ft.Slice(inside), previous, 0)
	check(err)
	fmt.Println(inside)
	check(job.Close(ctx))
	// Output: [1 2 3 4]
}

func ExampleRequest_Done() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)

	var answer int
	r := job.World().Irecv(ft.Value(&answer), ft.AnySource, 0)
	select {
	case <-r.Done():
	case <-time.After(time.Millisecond):
		r.Cancel()
	}
	_, err = r.Wait(ctx)
	fmt.Println(err)
	check(job.Close(ctx))
	// Output: muster: Irecv at rank 0: operation canceled
}

// A matrix is sent column by column, so it arrives transposed. Its first row is sent backwards.
func ExampleShaped() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		previous, next := neighbours(world)
		matrix, got := []int{1, 2, 3, 4, 5, 6}, make([]int, 9)
		one := ft.BlockShape[int](1)
		columns, backwards := one.Repeat(2, 3).Repeat(3, 1), one.Repeat(3, -1).Shift(2)
		_, err := world.Sendrecv(ctx, ft.Shaped(matrix, 0, ft.JoinShapes(columns, backwards)), next, 0, ft.Slice(got), previous, 0)
		check(err)
		fmt.Println(got)
	})
	// Output: [1 4 2 5 3 6 3 2 1]
}
