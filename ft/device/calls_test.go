package device_test

import (
	"context"

	"github.com/muster-ft/muster/ft"
)

// arguments are those of any collective.
type arguments struct {
	c          *ft.Comm
	send, recv ft.Buffer
	op         ft.Op
	root       int
	// counts has the block of each rank, or what goes to it. incoming has what comes from it.
	counts, incoming []int
}

// A form says how the buffers of a collective are divided.
type form int

const (
	broadcast form = iota
	reduction
	reducedAndScattered
	gathered
	scattered
	exchanged
)

type collective struct {
	name   string
	form   form
	uneven bool
	call   func(ctx context.Context, a arguments) error
	begin  func(a arguments) ft.Request
}

var collectives = []collective{
	{"Bcast", broadcast, false,
		func(ctx context.Context, a arguments) error { return a.c.Bcast(ctx, a.recv, a.root) },
		func(a arguments) ft.Request { return a.c.Ibcast(a.recv, a.root) }},
	{"Reduce", reduction, false,
		func(ctx context.Context, a arguments) error { return a.c.Reduce(ctx, a.send, a.recv, a.op, a.root) },
		func(a arguments) ft.Request { return a.c.Ireduce(a.send, a.recv, a.op, a.root) }},
	allreduce,
	{"Scan", reduction, false,
		func(ctx context.Context, a arguments) error { return a.c.Scan(ctx, a.send, a.recv, a.op) },
		func(a arguments) ft.Request { return a.c.Iscan(a.send, a.recv, a.op) }},
	{"Exscan", reduction, false,
		func(ctx context.Context, a arguments) error { return a.c.Exscan(ctx, a.send, a.recv, a.op) },
		func(a arguments) ft.Request { return a.c.Iexscan(a.send, a.recv, a.op) }},
	{"ReduceScatter", reducedAndScattered, true,
		func(ctx context.Context, a arguments) error {
			return a.c.ReduceScatter(ctx, a.send, a.recv, a.counts, a.op)
		},
		func(a arguments) ft.Request { return a.c.IreduceScatter(a.send, a.recv, a.counts, a.op) }},
	{"Gather", gathered, false,
		func(ctx context.Context, a arguments) error { return a.c.Gather(ctx, a.send, a.recv, a.root) },
		func(a arguments) ft.Request { return a.c.Igather(a.send, a.recv, a.root) }},
	{"Gatherv", gathered, true,
		func(ctx context.Context, a arguments) error {
			return a.c.Gatherv(ctx, a.send, a.recv, a.counts, a.root)
		},
		func(a arguments) ft.Request { return a.c.Igatherv(a.send, a.recv, a.counts, a.root) }},
	{"Allgather", gathered, false,
		func(ctx context.Context, a arguments) error { return a.c.Allgather(ctx, a.send, a.recv) },
		func(a arguments) ft.Request { return a.c.Iallgather(a.send, a.recv) }},
	{"Allgatherv", gathered, true,
		func(ctx context.Context, a arguments) error { return a.c.Allgatherv(ctx, a.send, a.recv, a.counts) },
		func(a arguments) ft.Request { return a.c.Iallgatherv(a.send, a.recv, a.counts) }},
	{"Scatter", scattered, false,
		func(ctx context.Context, a arguments) error { return a.c.Scatter(ctx, a.send, a.recv, a.root) },
		func(a arguments) ft.Request { return a.c.Iscatter(a.send, a.recv, a.root) }},
	{"Scatterv", scattered, true,
		func(ctx context.Context, a arguments) error {
			return a.c.Scatterv(ctx, a.send, a.counts, a.recv, a.root)
		},
		func(a arguments) ft.Request { return a.c.Iscatterv(a.send, a.counts, a.recv, a.root) }},
	{"Alltoall", exchanged, false,
		func(ctx context.Context, a arguments) error { return a.c.Alltoall(ctx, a.send, a.recv) },
		func(a arguments) ft.Request { return a.c.Ialltoall(a.send, a.recv) }},
	{"Alltoallv", exchanged, true,
		func(ctx context.Context, a arguments) error {
			return a.c.Alltoallv(ctx, a.send, a.counts, a.recv, a.incoming)
		},
		func(a arguments) ft.Request { return a.c.Ialltoallv(a.send, a.counts, a.recv, a.incoming) }},
}

var allreduce = collective{"Allreduce", reduction, false,
	func(ctx context.Context, a arguments) error { return a.c.Allreduce(ctx, a.send, a.recv, a.op) },
	func(a arguments) ft.Request { return a.c.Iallreduce(a.send, a.recv, a.op) }}

func (c collective) reduces() bool { return c.form == reduction || c.form == reducedAndScattered }
