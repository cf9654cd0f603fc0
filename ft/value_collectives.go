package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/coll"
)

// BcastValue returns the root's v at every rank. The other ranks' v is ignored.
//
// What follows holds for every collective of values. They travel as [SendValue]'s do, and a rank receives less than
// 2 GiB in all. Every result is a decoded copy, a rank's own too. They fail as [Comm.Barrier] says, and a value that
// cannot be encoded or decoded is a bad argument at the rank that finds it so.
func BcastValue[T any](ctx context.Context, c *Comm, v T, root int) (T, error) {
	x := beginValues(ctx, c, "BcastValue")
	got := sole(bcastValue(x, v, root))
	return got, x.err
}

// GatherValues returns every rank's v, in rank order, at the root. The other ranks get nil.
func GatherValues[T any](ctx context.Context, c *Comm, v T, root int) ([]T, error) {
	x := beginValues(ctx, c, "GatherValues")
	got := gatherValues(x, v, root)
	return got, x.err
}

// AllgatherValues is a GatherValues to every rank.
func AllgatherValues[T any](ctx context.Context, c *Comm, v T) ([]T, error) {
	x := beginValues(ctx, c, "AllgatherValues")
	in := x.carry(coll.Allgather, coll.Allgatherv, 0, encodeValues(x, v), c.Size())
	got := decodeValues[T](x, in, 0)
	return got, x.err
}

// ScatterValues returns the root's values[r] at each rank r. The other ranks' values are ignored.
func ScatterValues[T any](ctx context.Context, c *Comm, values []T, root int) (T, error) {
	x := beginValues(ctx, c, "ScatterValues")
	var out parcel
	if c.Rank() == root {
		out = encodeForEach(x, values)
	}
	in := x.carry(coll.Scatter, coll.Scatterv, root, out, 1)
	got := sole(decodeValues[T](x, in, root))
	return got, x.err
}

// AlltoallValues sends values[r] to each rank r, and returns what each sent to this one.
func AlltoallValues[T any](ctx context.Context, c *Comm, values []T) ([]T, error) {
	x := beginValues(ctx, c, "AlltoallValues")
	in := x.carry(coll.Alltoall, coll.Alltoallv, 0, encodeForEach(x, values), c.Size())
	got := decodeValues[T](x, in, 0)
	return got, x.err
}

// AllreduceValue returns combine(...combine(combine(v0, v1), v2)..., vn) of the ranks' values. Rank 0 gathers them and
// makes all the calls, so combine need not be associative, and every rank gets the same result. combine may change and
// return its arguments, which are copies. If it panics, the collective fails with [ErrInvalid] at rank 0.
func AllreduceValue[T any](ctx context.Context, c *Comm, v T, combine func(a, b T) T) (T, error) {
	x := beginValues(ctx, c, "AllreduceValue")
	if combine == nil {
		x.refuse(fault.Invalid("the function is nil"))
	}
	result := fold(x, gatherValues(x, v, 0), combine)
	got := sole(bcastValue(x, result, 0))
	return got, x.err
}

func bcastValue[T any](x *valueCall, v T, root int) []T {
	var p parcel
	if x.c.Rank() == root {
		p = encodeValues(x, v)
	} else {
		p.labels = make([]label, 1)
	}
	x.run(&coll.Call{Kind: coll.Bcast, Recv: Slice(p.labels).b, Root: root})
	if x.c.Rank() != root {
		x.makeRoom(&p)
	}
	x.run(&coll.Call{Kind: coll.Bcast, Recv: Slice(p.data).b, Root: root})
	return decodeValues[T](x, p, root)
}

func gatherValues[T any](x *valueCall, v T, root int) []T {
	senders := 0
	if x.c.Rank() == root {
		senders = x.c.Size()
	}
	return decodeValues[T](x, x.carry(coll.Gather, coll.Gatherv, root, encodeValues(x, v), senders), 0)
}

func fold[T any](x *valueCall, values []T, combine func(a, b T) T) (result T) {
	defer func() {
		if cause := recover(); cause != nil {
			x.refuse(fault.Invalid("the function panicked: %v", cause))
		}
	}()
	result = sole(values)
	for i := 1; i < len(values) && x.proceeds(); i++ {
		result = combine(result, values[i])
	}
	return result
}

// sole returns the first value, which a call that has failed lacks.
func sole[T any](values []T) (first T) {
	if len(values) > 0 {
		first = values[0]
	}
	return first
}
