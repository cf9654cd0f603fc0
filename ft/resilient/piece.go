package resilient

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

// A Piece is a range of a named global array: the elements of Data, from Offset on. [Block], [Value] and [Own]
// make other kinds.
type Piece struct {
	Name   string
	Offset int
	Data   ft.Buffer

	block    *block
	goValue  *goValue
	constant bool
}

type block struct {
	shape []int
	layout.Box
}

// Block is a Piece that is a box of a row-major global array. data holds the box's elements in order, and may be
// an [ft.Subarray] of a slice that has a halo. Load may ask for any box of the same shape, however the array was divided.
func Block(name string, shape, start, size []int, data ft.Buffer) Piece {
	return Piece{Name: name, Data: data, block: &block{slices.Clone(shape), layout.Box{Start: slices.Clone(start), Size: slices.Clone(size)}}}
}

// Constant marks a piece that never changes, such as a mesh. The first Save that is given it copies it. It then stays
// in every later checkpoint, whether or not it is passed again. Load takes it with or without the mark.
func Constant(p Piece) Piece {
	p.constant = true
	return p
}

// An operand is a piece as one call uses it.
type operand struct {
	buffer  datatype.Buffer
	goValue *goValue
	digest  uint64 // of a Value that is being saved
}

// A request is one rank's pieces, as all ranks see them.
type request struct {
	chunks   []layout.Chunk
	constant []bool
}

func (r *request) equal(other *request) bool {
	return slices.Equal(r.constant, other.constant) &&
		slices.EqualFunc(r.chunks, other.chunks, func(a, b layout.Chunk) bool { return a.Equal(&b) })
}

// describe checks a call's pieces. A bad one goes into the report, so that all ranks hear of it.
func (e *Epoch) describe(own *report, pieces []Piece, held *holds) []operand {
	operands := make([]operand, len(pieces))
	for i, p := range pieces {
		var c layout.Chunk
		var err error
		if p.goValue != nil {
			c, operands[i], err = e.describeValue(own.call, p)
		} else {
			c, operands[i].buffer, err = e.describeBuffer(own.call, p, held)
		}
		if err != nil {
			own.request, own.badArgument = request{}, badPiece(p.Name, err)
			return nil
		}
		own.chunks, own.constant = append(own.chunks, c), append(own.constant, p.constant)
	}
	return operands
}

func (e *Epoch) describeBuffer(c call, p Piece, held *holds) (chunk layout.Chunk, b datatype.Buffer, err error) {
	b = bridge.Buffer(p.Data)
	if err = b.ReadErr(); c == loading {
		err = b.WriteErr()
	}
	if err != nil {
		return chunk, b, err
	}
	count := b.Size() / b.ElementSize()
	chunk = layout.Chunk{Name: p.Name, Type: b.Type().Portable(), GoType: b.Type().String(), Element: b.ElementSize()}
	switch {
	case p.block == nil:
		chunk.Box = layout.Box{Start: []int{p.Offset}, Size: []int{count}}
	case len(p.block.shape) == 0:
		return chunk, b, errors.New("the shape has no dimensions")
	case p.Offset != 0:
		return chunk, b, errors.New("a Block has a start, and no Offset")
	default:
		chunk.Shape, chunk.Box = p.block.shape, p.block.Box
	}
	switch err = chunk.Check(); {
	case err != nil:
	case chunk.Volume() != count:
		err = fmt.Errorf("a box of size %v has %d elements, and the data %d", chunk.Size, chunk.Volume(), count)
	case b.OnDevice():
		b, err = e.hold(b, held)
	}
	return chunk, b, err
}
