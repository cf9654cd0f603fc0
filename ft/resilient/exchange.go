package resilient

import (
	"context"
	"slices"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

// exchange moves checkpoint data. All ranks go through the same list of moves, and each begins those that
// concern it, so messages match by their order alone.
type exchange struct {
	comm     *ft.Comm
	rank     int
	hosts    []int
	requests []ft.Request
}

func (e *Epoch) newExchange() *exchange {
	return &exchange{comm: e.private, rank: e.private.Rank(), hosts: e.hosts}
}

// move takes from, which the source sets, and into, which the destination sets. Nothing is sent for no bytes.
func (x *exchange) move(source int, from datatype.Buffer, destination int, into datatype.Buffer) {
	if source == x.rank && destination == x.rank {
		if memory, ok := from.Contiguous(); ok {
			into.Unpack(memory, 0)
			return
		} else if memory, ok := into.Contiguous(); ok {
			from.Pack(memory, 0)
			return
		}
	}
	if destination == x.rank && into.Size() > 0 {
		x.requests = append(x.requests, x.comm.Irecv(bridge.PublicBuffer(into).(ft.Buffer), source, 0))
	}
	if source == x.rank && from.Size() > 0 {
		x.requests = append(x.requests, x.comm.Isend(bridge.PublicBuffer(from).(ft.Buffer), destination, 0))
	}
}

func (x *exchange) moveBytes(source int, from []byte, destination int, into []byte) {
	x.move(source, datatype.Bytes(from), destination, datatype.Bytes(into))
}

// fetch brings a span of a layer to a reader, at the start of into, and returns the rest of into.
func (x *exchange) fetch(l *layer, holders []int, s layout.Span, reader int, into []byte) []byte {
	var to []byte
	if reader == x.rank {
		to, into = into[:s.Bytes], into[s.Bytes:]
	}
	x.moveBytes(x.source(holders, reader), window{s.Part, s.At, s.At + s.Bytes}.of(l.dataOf(s.Part)), reader, to)
	return into
}

// source picks the holder that a rank reads from: itself, or one on its host, or any.
func (x *exchange) source(holders []int, reader int) int {
	if slices.Contains(holders, reader) {
		return reader
	}
	for i := range holders {
		if holder := holders[(reader+i)%len(holders)]; x.hosts[holder] == x.hosts[reader] {
			return holder
		}
	}
	return holders[reader%len(holders)]
}

// wait gives one error for all: the first is the reason for the rest.
func (x *exchange) wait(ctx context.Context) error {
	err := ft.WaitAll(ctx, x.requests...)
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()[0]
	}
	return err
}
