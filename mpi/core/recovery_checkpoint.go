//go:build linux

package main

// #include "core.h"
import "C"

import (
	"math"
	"slices"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

// storedNumbers are those that the stored format has a name for.
var storedNumbers = append([]*datatype.Type{typeOf[bool]()}, numbers...)

// elementType is the Go type that has the same stored form: a number, an array of one kind of number, or else of bytes.
func elementType(p *C.struct_core_piece) *datatype.Type {
	name, number := C.GoString(&p.number[0]), typeOf[byte]()
	if i := slices.IndexFunc(storedNumbers, func(t *datatype.Type) bool { return t.Portable() == name }); i >= 0 {
		number = storedNumbers[i]
	}
	if n := int(p.first.bytes) / number.Size(); n > 1 {
		return number.ArrayOf(n)
	}
	return number
}

func pieceOf(p *C.struct_core_piece) resilient.Piece {
	memory := datatype.Block(int(p.first.bytes), 1)
	if p.first._type != 0 {
		memory = copies(p.first._type, 1)
	}
	shape, start, size := make([]int, p.dimensions), make([]int, p.dimensions), make([]int, p.dimensions)
	for d := range slices.Backward(shape) {
		shape[d], start[d], size[d] = int(p.shape[d]), int(p.start[d]), int(p.size[d])
		memory = memory.Repeat(size[d], int(p.stride[d]), 1)
	}
	data := bridge.PublicBuffer(datatype.Foreign(uintptr(p.first.address), memory).As(elementType(p))).(ft.Buffer)
	piece := resilient.Piece{Name: C.GoString(p.name), Data: data}
	if p.dimensions > 0 {
		piece = resilient.Block(piece.Name, shape, start, size, data)
	}
	if p.constant {
		return resilient.Constant(piece)
	}
	return piece
}

func piecesOf(first *C.struct_core_piece, n C.int) []resilient.Piece {
	pieces := make([]resilient.Piece, n)
	for i := range pieces {
		pieces[i] = pieceOf(&array(first, n)[i])
	}
	return pieces
}

//export core_loop_save
func core_loop_save(step C.int, first *C.struct_core_piece, n C.int, retire C.bool) C.bool {
	if retire {
		running.retire()
	}
	return inEpoch("muster_save", func(e *epoch) error { return e.Save(e.lifetime, int(step), piecesOf(first, n)...) })
}

//export core_loop_load
func core_loop_load(step *C.int, first *C.struct_core_piece, n C.int) C.bool {
	return inEpoch("muster_load", func(e *epoch) error {
		saved, _, err := e.Load(e.lifetime, piecesOf(first, n)...)
		if saved < math.MinInt32 || saved > math.MaxInt32 {
			return fault.Invalid("the checkpoint is of step %d, which does not fit an int", saved)
		}
		*step = C.int(saved)
		return err
	})
}

//export core_loop_length
func core_loop_length(name *C.char, length *C.int64_t) C.bool {
	return inEpoch("muster_length", func(e *epoch) error {
		n, ok, err := e.Len(e.lifetime, C.GoString(name))
		if ok {
			*length = C.int64_t(n)
		}
		return err
	})
}

//export core_loop_flush
func core_loop_flush() C.bool {
	return inEpoch("muster_flush", func(e *epoch) error { return e.Flush(e.lifetime) })
}
