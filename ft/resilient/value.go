package resilient

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"reflect"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/value"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
)

// Value is a Piece that is any Go value that [ft.SendValue] can send. The ranks that save it must have equal values.
// Load replaces *p whole, so fields that are not exported come back as zero.
func Value[T any](name string, p *T) Piece {
	return Piece{Name: name, goValue: &goValue{kind: layout.Value, missing: p == nil,
		encode: func() ([]byte, int, error) {
			encoded, err := value.Encode(p)
			return encoded, 0, err
		},
		digest: func() uint64 { return value.Digest(p) },
		decode: func(shares []share) (func(), error) {
			v, err := decodeElement[T](shares[0].data)
			return func() { *p = v }, err
		},
	}}
}

// Own is a Piece that belongs to one rank: a list of any length, of Go values that [ft.SendValue] can send. If Load
// has as many ranks as Save had, each gets the list that its number saved. Otherwise all the lists are joined in
// rank order and dealt out evenly. Either way each value goes to exactly one rank.
func Own[T any](name string, list *[]T) Piece {
	return Piece{Name: name, goValue: &goValue{kind: layout.List, missing: list == nil,
		encode: func() ([]byte, int, error) {
			encoded, err := value.Encode(list)
			return encoded, len(*list), err
		},
		digest: func() uint64 { return 0 },
		decode: func(shares []share) (func(), error) {
			var own []T
			for _, s := range shares {
				items, err := decodeElement[[]T](s.data)
				if err != nil {
					return nil, err
				} else if len(items) != s.Items {
					return nil, fmt.Errorf("a list of %d values holds %d", s.Items, len(items))
				}
				own = append(own, items[s.First:s.End]...)
			}
			return func() { *list = own }, nil
		},
	}}
}

// goValue hides the type of a Value or an Own.
type goValue struct {
	kind    string
	missing bool
	encode  func() (encoded []byte, items int, err error)
	digest  func() uint64
	// decode changes nothing until assign is called.
	decode func([]share) (assign func(), err error)
}

// A share is an element that a Load has fetched.
type share struct {
	layout.Share
	data []byte
}

func (e *Epoch) describeValue(c call, p Piece) (layout.Chunk, operand, error) {
	v := p.goValue
	o, chunk := operand{goValue: v}, layout.Chunk{Name: p.Name, Type: v.kind, Element: 1, Shape: []int{1}, Box: layout.Box{Start: []int{0}, Size: []int{1}}}
	if v.kind == layout.List {
		chunk.Shape[0], chunk.Start[0] = e.work.Size(), e.work.Rank()
	}
	if v.missing {
		return chunk, o, errors.New("the pointer is nil")
	}
	if c == loading || p.constant && e.hasConstant(p.Name) {
		return chunk, o, nil
	}
	encoded, items, err := v.encode()
	if err != nil {
		return chunk, o, err
	}
	element := newElement(encoded)
	chunk.Element, chunk.Items, o.buffer, o.digest = len(element), items, datatype.Bytes(element), v.digest()
	return chunk, o, nil
}

// hasConstant spares a Save the encoding of a value that it will not copy.
func (e *Epoch) hasConstant(name string) bool {
	return e.placed && e.store.current().layerOf(name) == e.store.current().layers[constant]
}

const lengthBytes = 8

// newElement pads an encoding by up to an eighth, so that the layout stays the same as a value's numbers change.
func newElement(encoded []byte) []byte {
	size := lengthBytes + len(encoded)
	unit := max(128, 1<<bits.Len(uint(size/16)))
	element := make([]byte, (size+unit-1)/unit*unit)
	binary.LittleEndian.PutUint64(element, uint64(len(encoded)))
	datatype.Copy(element[lengthBytes:], encoded)
	return element
}

func decodeElement[T any](element []byte) (v T, err error) {
	if len(element) < lengthBytes || binary.LittleEndian.Uint64(element) > uint64(len(element)-lengthBytes) {
		return v, errors.New("its length is wrong")
	}
	if err := value.Decode(element[lengthBytes:][:binary.LittleEndian.Uint64(element)], &v); err != nil {
		return v, fmt.Errorf("what was saved is not a %v: %w", reflect.TypeFor[T](), err)
	}
	return v, nil
}
