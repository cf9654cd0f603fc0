package resilient

import (
	"context"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

// A Piece is a range of a named global array: the elements of Data, from Offset on.
type Piece struct {
	Name   string
	Offset int
	Data   ft.Buffer
}

// Save copies the pieces, and makes all the ranks' pieces the checkpoint in place of the last one. A rank
// passes any number of them. Names may repeat, and ranges that overlap must hold the same bits. It is
// all or nothing, and a Save that failed may still have taken effect.
//
// Save, Load and Len are collective. A bad argument at one rank is [ft.ErrInvalid] at all.
func (e *Epoch) Save(ctx context.Context, step int, pieces ...Piece) error {
	return e.call(ctx, "Save", func() error {
		var held holds
		defer held.release()
		buffers, own := e.describe(saving, pieces, &held)
		own.step = step
		s, err := e.survey(ctx, own)
		if err != nil {
			return err
		}
		parts := make([][]run, len(s.reports))
		for rank, r := range s.reports {
			parts[rank] = r.runs
		}
		arrays, err := newIndex(parts)
		if err != nil {
			return err
		}
		next := e.draft(step, parts, nil)
		mine, at, types := next.dataOf(e.work.Rank()), 0, map[string]*datatype.Type{}
		for i, b := range buffers {
			if b.Size() > 0 {
				if err := e.pack(ctx, b, mine[at:][:b.Size()]); err != nil {
					return err
				}
				at, types[pieces[i].Name] = at+b.Size(), b.Type()
			}
		}
		if err := e.compareOverlaps(ctx, arrays.overlaps(), mine, types); err != nil {
			return err
		}
		x := e.newExchange()
		for part, holders := range e.holders() {
			for _, holder := range holders[1:] {
				x.whole(next, part, part, next, holder)
			}
		}
		if err := e.commit(ctx, x, next); err != nil {
			return err
		}
		e.deathLogs.saved(step)
		return nil
	})
}

// Load fills the pieces from the checkpoint, and returns its step. It may ask for any range, however the
// array was divided when it was saved. A range, name or element type that was not saved is
// [ft.ErrInvalid]. Before any Save, ok is false and the pieces are left alone.
//
// Load also makes again the copies that were lost with their ranks. If a part has no copy left, the
// error is [ErrDataLost].
func (e *Epoch) Load(ctx context.Context, pieces ...Piece) (step int, ok bool, err error) {
	err = e.call(ctx, "Load", func() error {
		var held holds
		defer held.release()
		buffers, own := e.describe(loading, pieces, &held)
		s, err := e.survey(ctx, own)
		if err != nil {
			return err
		}
		saved, err := e.catalogue(ctx, s)
		if saved == nil {
			return err
		}
		if err := e.load(ctx, s, saved, buffers); err != nil {
			return err
		}
		step, ok = saved.step, true
		return nil
	})
	return step, ok, err
}

func (e *Epoch) load(ctx context.Context, s *survey, saved *catalogue, buffers []datatype.Buffer) error {
	for rank, r := range s.reports {
		for _, wanted := range r.runs {
			if err := saved.index.check(wanted); err != nil {
				return fault.Invalid("rank %d: %v", rank, err)
			}
		}
	}
	x, held := e.newExchange(), find(e.store.versions, s.current)
	memories := make([][]byte, len(buffers))
	for rank, r := range s.reports {
		for i, wanted := range r.runs {
			var into []byte
			if rank == x.rank {
				var contiguous bool
				if into, contiguous = buffers[i].Contiguous(); !contiguous {
					into = make([]byte, buffers[i].Size())
					memories[i] = into
				}
			}
			x.gather(saved, held, wanted, rank, into)
		}
	}
	var err error
	if saved.isPlaced(e.holders()) {
		err = e.interrupt(x.wait(ctx))
	} else {
		err = e.commit(ctx, x, e.restore(x, saved, held))
	}
	for i, packed := range memories {
		if packed != nil && err == nil {
			err = e.unpack(ctx, buffers[i], packed)
		}
	}
	return err
}

// restore writes the checkpoint again, as the present ranks should hold it. If they are as many as it has
// parts, only the missing copies move. Otherwise it is cut anew, so that all hold the same amount.
func (e *Epoch) restore(x *exchange, saved *catalogue, held *version) *version {
	if len(saved.parts) == e.work.Size() {
		next := e.draft(saved.step, saved.parts, held)
		for part, holders := range e.holders() {
			for _, holder := range holders {
				if source := saved.source(part, holder, e.hosts); source != holder {
					x.whole(held, part, source, next, holder)
				}
			}
		}
		return next
	}
	parts := saved.index.cut(e.work.Size())
	next := e.draft(saved.step, parts, nil)
	for part, holders := range e.holders() {
		for _, holder := range holders {
			var into []byte
			if holder == x.rank {
				into = next.segments[part].data
			}
			for _, r := range parts[part] {
				into = x.gather(saved, held, r, holder, into)
			}
		}
	}
	return next
}

// Len returns the length of a saved array: the end of its last piece. ok is false if there is none of that name.
func (e *Epoch) Len(ctx context.Context, name string) (n int, ok bool, err error) {
	err = e.call(ctx, "Len", func() error {
		s, err := e.survey(ctx, &report{call: measuring})
		if err != nil {
			return err
		}
		saved, err := e.catalogue(ctx, s)
		if saved != nil && saved.index[name] != nil {
			n, ok = saved.index[name].length, true
		}
		return err
	})
	return n, ok, err
}

func (e *Epoch) describe(c call, pieces []Piece, held *holds) ([]datatype.Buffer, *report) {
	buffers, own := make([]datatype.Buffer, len(pieces)), &report{call: c}
	for i, p := range pieces {
		b := bridge.Buffer(p.Data)
		r := run{name: p.Name, kind: b.Type().String(), element: b.ElementSize(), offset: p.Offset, count: b.Size() / b.ElementSize()}
		err := b.ReadErr()
		if c == loading {
			err = b.WriteErr()
		}
		if err == nil && (r.offset < 0 || r.end() < 0) {
			err = fault.Invalid("the offset %d is out of range", p.Offset)
		}
		if err == nil && b.OnDevice() {
			b, err = e.hold(b, held)
		}
		if err != nil {
			return nil, &report{call: c, badArgument: badPiece(p.Name, err)}
		}
		buffers[i], own.runs = b, append(own.runs, r)
	}
	return buffers, own
}

// holders lists, for each rank's part, the ranks that keep it. That rank is the first.
func (e *Epoch) holders() [][]int {
	if e.placement == nil {
		e.placement = place(e.domains, e.copies)
	}
	return e.placement
}

// draft makes room for this rank's share of a new version. It shares the segments that old has.
func (e *Epoch) draft(step int, parts [][]run, old *version) *version {
	e.versions++
	next := &version{id: versionID{e.number, e.versions}, step: step, parts: len(parts), segments: map[int]*segment{}}
	next.holders, next.startedAs = e.holders(), e.startedAs
	var empty []*segment
	for part, holders := range e.holders() {
		for _, holder := range holders {
			switch {
			case holder != e.work.Rank():
			case old != nil && old.segments[part] != nil:
				next.segments[part] = old.segments[part]
			default:
				next.segments[part] = &segment{runs: parts[part]}
				empty = append(empty, next.segments[part])
			}
		}
	}
	e.store.provide(empty)
	return next
}

// commit keeps a version once this rank's share of it has arrived, and drops the one before only when
// all ranks have theirs. So there is always a version that all have kept.
func (e *Epoch) commit(ctx context.Context, x *exchange, next *version) error {
	if err := x.wait(ctx); err != nil {
		return e.interrupt(err)
	}
	e.store.versions = append(e.store.versions, next)
	if err := e.private.Barrier(ctx); err != nil {
		return e.interrupt(err)
	}
	e.store.keepOnly(next.id)
	return nil
}
