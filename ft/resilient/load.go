package resilient

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
)

// Load fills the pieces from the checkpoint, and returns its step. It may ask for any range or box, however the
// array was divided when it was saved. A range, name, shape or element type that was not saved is
// [ft.ErrInvalid]. If there is no checkpoint, ok is false and the pieces are left alone.
//
// Load also makes again the copies that were lost with their ranks. If memory has no whole checkpoint, it takes the
// newest whole one from [Config.Dir], which may be an earlier job's. If there has been one and none is left, the
// error is [ErrDataLost].
func (e *Epoch) Load(ctx context.Context, pieces ...Piece) (step int, ok bool, err error) {
	err = e.call(ctx, "Load", func() error {
		var held holds
		defer held.release()
		own := &report{call: loading}
		operands := e.describe(own, pieces, &held)
		s, v, err := e.checkpoint(ctx, own)
		if v == nil {
			return err
		}
		if err := e.load(ctx, s, v, operands); err != nil {
			return err
		}
		step, ok = v.step, true
		return nil
	})
	return step, ok, err
}

// Len returns the length of a saved array: the end of its last range, or all the elements of its shape, or the values
// in all ranks' lists. ok is false if there is none of that name.
func (e *Epoch) Len(ctx context.Context, name string) (n int, ok bool, err error) {
	err = e.call(ctx, "Len", func() error {
		_, v, err := e.checkpoint(ctx, &report{call: measuring})
		if v != nil {
			n, ok = v.layerOf(name).index.Len(name)
		}
		return err
	})
	return n, ok, err
}

// checkpoint begins a call that reads. The version is nil if there is none, and with an error.
func (e *Epoch) checkpoint(ctx context.Context, own *report) (survey, *version, error) {
	s, err := e.begin(ctx, own, &poll{news: own.call == loading})
	if err != nil {
		return nil, nil, err
	}
	v, err := e.recover(ctx, s)
	return s, v, err
}

func (v *version) layerOf(name string) *layer {
	if l := v.layers[constant]; l != nil {
		if _, ok := l.index.Len(name); ok {
			return l
		}
	}
	return v.layers[changing]
}

func (e *Epoch) load(ctx context.Context, s survey, v *version, operands []operand) error {
	encoded := false
	for rank, r := range s {
		for i := range r.chunks {
			wanted := &r.chunks[i]
			if err := v.layerOf(wanted.Name).index.Check(wanted); err != nil {
				return fault.Invalid("rank %d: %v", rank, err)
			}
			encoded = encoded || wanted.Encoded()
		}
	}
	x := e.newExchange()
	staged, shares := make([][]byte, len(operands)), make([][]share, len(operands))
	for rank, r := range s {
		for i := range r.chunks {
			wanted, l, own := &r.chunks[i], v.layerOf(r.chunks[i].Name), rank == x.rank
			switch {
			case wanted.Encoded() && own:
				shares[i] = x.fetchShares(l, wanted.Name, rank)
			case wanted.Encoded():
				x.fetchShares(l, wanted.Name, rank)
			case own:
				into, contiguous := operands[i].buffer.Contiguous()
				if !contiguous {
					into = make([]byte, wanted.Bytes())
					staged[i] = into
				}
				x.fetchChunk(l, wanted, rank, into)
			default:
				x.fetchChunk(l, wanted, rank, nil)
			}
		}
	}
	err := e.interrupt(x.wait(ctx))
	if err == nil && encoded {
		err = e.decode(ctx, s[x.rank].chunks, operands, shares)
	}
	for i, packed := range staged {
		if packed != nil && err == nil {
			err = e.unpack(ctx, operands[i].buffer, packed)
		}
	}
	return err
}

func (x *exchange) fetchChunk(l *layer, wanted *layout.Chunk, reader int, into []byte) {
	for m := range l.index.Find(wanted) {
		var from, to datatype.Buffer
		source := x.source(l.holders(m.Part), reader)
		if source == x.rank {
			from = m.From.In(l.dataOf(m.Part))
		}
		if reader == x.rank {
			to = m.Into.In(into)
		}
		x.move(source, from, reader, to)
	}
}

func (x *exchange) fetchShares(l *layer, name string, reader int) (shares []share) {
	for _, s := range l.index.Shares(name, reader, x.comm.Size()) {
		var data []byte
		if reader == x.rank {
			data = make([]byte, s.Bytes)
			shares = append(shares, share{s, data})
		}
		x.fetch(l, l.holders(s.Part), s.Span, reader, data)
	}
	return shares
}

// decode is a collective that sets every rank's Go values, or none.
func (e *Epoch) decode(ctx context.Context, chunks []layout.Chunk, operands []operand, shares [][]share) error {
	var assignments []func()
	var own error
	for i, o := range operands {
		if o.goValue != nil {
			assign, err := o.goValue.decode(shares[i])
			if assignments = append(assignments, assign); err != nil {
				own = fault.Invalid("%s", badPiece(chunks[i].Name, err))
				break
			}
		}
	}
	if err := e.together(ctx, own); err != nil {
		return err
	}
	for _, assign := range assignments {
		assign()
	}
	return nil
}
