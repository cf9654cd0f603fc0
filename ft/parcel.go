package ft

import (
	"context"
	"hash/crc32"
	"reflect"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/value"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// A parcel is encoded values, end to end. One collective carries their labels, and a second their data.
type parcel struct {
	labels []label
	data   []byte
}

// A label gives the size of a value. Its mark tells the collective from others that begin with the same step.
type label struct{ mark, size uint32 }

func (p parcel) counts() []int {
	counts := make([]int, len(p.labels))
	for i, l := range p.labels {
		counts[i] = int(l.size)
	}
	return counts
}

// A valueCall is a collective of values. Once it has an error, its further steps do nothing.
type valueCall struct {
	ctx  context.Context
	c    *Comm
	op   string
	mark uint32
	err  error
}

func beginValues(ctx context.Context, c *Comm, op string) *valueCall {
	x := &valueCall{ctx: ctx, c: c, op: op, mark: crc32.ChecksumIEEE([]byte(op))}
	if x.err = c.enterCollective(ctx, op); x.err == nil {
		c.e.Unlock()
	}
	return x
}

// refuse ends the call for a reason that the other ranks cannot know, and so keeps them from waiting.
func (x *valueCall) refuse(cause error) {
	if x.err == nil {
		_ = x.c.Revoke() // fails only where no collective could begin
		x.err = newError(x.op, x.c.rank, cause)
	}
}

// proceeds is asked before the user's code runs, which may take long.
func (x *valueCall) proceeds() bool {
	if x.err == nil && x.ctx.Err() != nil {
		x.refuse(x.ctx.Err())
	}
	return x.err == nil
}

func (x *valueCall) run(call *coll.Call) {
	if x.err == nil {
		call.Name = x.op
		x.err = x.c.run(x.ctx, call)
	}
}

// carry sends a parcel by a collective and its form with counts, and returns one of so many values.
func (x *valueCall) carry(labels, data coll.Kind, root int, out parcel, values int) parcel {
	in := parcel{labels: make([]label, values)}
	x.run(&coll.Call{Kind: labels, Send: Slice(out.labels).b, Recv: Slice(in.labels).b, Root: root})
	x.makeRoom(&in)
	x.run(&coll.Call{
		Kind: data, Send: Slice(out.data).b, SendCounts: out.counts(), Recv: Slice(in.data).b, RecvCounts: in.counts(), Root: root,
	})
	return in
}

// makeRoom checks the labels that have come, and allocates their data.
func (x *valueCall) makeRoom(p *parcel) {
	var total uint64
	for _, l := range p.labels {
		total += uint64(l.size)
		if l.mark != x.mark {
			x.refuse(fault.Invalid("the ranks are not in the same collective"))
		}
	}
	if total > comm.MaxAllocated {
		x.refuse(fault.Invalid("the values for this rank take %d bytes, which is 2 GiB or more", total))
	}
	if x.err == nil {
		p.data = make([]byte, total)
	}
}

func encodeValues[T any](x *valueCall, values ...T) (p parcel) {
	for i := 0; i < len(values) && x.proceeds(); i++ {
		encoded, err := value.EncodeContext(x.ctx, &values[i])
		if err != nil && x.proceeds() {
			x.refuse(fault.Invalid("encoding a %v: %v", reflect.TypeFor[T](), err))
		}
		p.labels = append(p.labels, label{x.mark, uint32(len(encoded))})
		if i == 0 {
			p.data = encoded
		} else {
			p.data = datatype.Append(p.data, encoded)
		}
	}
	return p
}

func encodeForEach[T any](x *valueCall, values []T) parcel {
	if len(values) != x.c.Size() {
		x.refuse(fault.Invalid("there are %d values for %d ranks", len(values), x.c.Size()))
	}
	return encodeValues(x, values...)
}

// decodeValues reads the values of the ranks from first on. It returns nil if there are none, or on an error.
func decodeValues[T any](x *valueCall, p parcel, first int) []T {
	values := make([]T, len(p.labels))
	for i := 0; i < len(values) && x.proceeds(); i++ {
		size := p.labels[i].size
		if err := value.Decode(p.data[:size], &values[i]); err != nil {
			x.refuse(fault.Invalid("the value from rank %d is not a %v: %v", first+i, reflect.TypeFor[T](), err))
		}
		p.data = p.data[size:]
	}
	if x.err != nil || len(values) == 0 {
		return nil
	}
	return values
}
