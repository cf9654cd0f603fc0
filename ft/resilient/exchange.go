package resilient

import (
	"context"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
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

// move takes from, which the source sets, and into, which the destination sets.
func (x *exchange) move(source int, from []byte, destination int, into []byte) {
	switch {
	case source == x.rank && destination == x.rank:
		datatype.Copy(into, from)
	case source == x.rank:
		x.requests = append(x.requests, x.comm.Isend(ft.Slice(from), destination, 0))
	case destination == x.rank:
		x.requests = append(x.requests, x.comm.Irecv(ft.Slice(into), source, 0))
	}
}

// whole moves a part of one version to the same part of another.
func (x *exchange) whole(from *version, part, source int, into *version, destination int) {
	x.move(source, from.dataOf(part), destination, into.dataOf(part))
}

func (v *version) dataOf(part int) []byte {
	if s := v.segments[part]; s != nil {
		return s.data
	}
	return nil
}

// gather brings a run to a reader, at the start of into, and returns the rest of into.
func (x *exchange) gather(saved *catalogue, held *version, wanted run, reader int, into []byte) []byte {
	for found := range saved.index.find(wanted) {
		var from, to []byte
		source := saved.source(found.part, reader, x.hosts)
		if source == x.rank {
			from = held.dataOf(found.part)[found.at:][:found.bytes()]
		}
		if reader == x.rank {
			to, into = into[:found.bytes()], into[found.bytes():]
		}
		x.move(source, from, reader, to)
	}
	return into
}

// wait gives one error for all: the first is the reason for the rest.
func (x *exchange) wait(ctx context.Context) error {
	err := ft.WaitAll(ctx, x.requests...)
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()[0]
	}
	return err
}
