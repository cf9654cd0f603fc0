package fakedevice

import (
	"reflect"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
)

// operand is a checked Place.
type operand struct {
	accel.Place
	block  *block // nil on the host
	memory []byte
}

func (d *Driver) resolve(p accel.Place, width, rows int) operand {
	o := operand{Place: p, memory: p.Host}
	if p.Host == nil {
		o.block = d.find(p.Allocation)
		o.memory = o.block.data
	}
	require(rows == 1 || p.Pitch >= width, "rows that overlap")
	room := len(o.memory) - p.Offset - width
	require(p.Offset >= 0 && room >= 0 && (rows == 1 || rows-1 <= room/p.Pitch), "an access out of bounds")
	return o
}

func (o operand) start(row int) int { return o.Offset + row*o.Pitch }

func (o operand) row(row, width int) []byte { return o.memory[o.start(row):][:width] }

func overlap(a, b operand, width, rows int) bool {
	for i, j := 0, 0; a.block == b.block && i < rows && j < rows; {
		switch {
		case a.start(i)+width <= b.start(j):
			i++
		case b.start(j)+width <= a.start(i):
			j++
		default:
			return true
		}
	}
	return false
}

// Copy implements accel.Driver.
func (d *Driver) Copy(r accel.Rect) error {
	defer d.enter()()
	require(r.Width > 0 && r.Rows > 0, "an empty copy")
	require(r.To.Host == nil || r.From.Host == nil, "a copy within the host")
	to, from := d.resolve(r.To, r.Width, r.Rows), d.resolve(r.From, r.Width, r.Rows)
	require(!overlap(to, from, r.Width, r.Rows), "a copy onto itself")
	return d.submit(func() {
		for i := range r.Rows {
			copy(to.row(i, r.Width), from.row(i, r.Width))
		}
	}, to, from)
}

// scalars are the few that the device reduces, so that the others take the host's path.
var scalars = map[reflect.Kind]datatype.Buffer{
	reflect.Uint8: datatype.Slice([]uint8{}), reflect.Int32: datatype.Slice([]int32{}),
	reflect.Float32: datatype.Slice([]float32{}), reflect.Float64: datatype.Slice([]float64{}),
}

// Reduces implements accel.Reducer.
func (d *Driver) Reduces(op datatype.Op, scalar reflect.Kind) bool {
	element, ok := scalars[scalar]
	if !ok || op != datatype.Sum && op != datatype.Max && op != datatype.BitXor {
		return false
	}
	_, err := op.Kernel(element.Type())
	return err == nil
}

// Reduce implements accel.Reducer.
func (d *Driver) Reduce(op datatype.Op, scalar reflect.Kind, out, low, high accel.Place, size int) error {
	defer d.enter()()
	require(d.Reduces(op, scalar), "a reduction that the device does not have")
	element := scalars[scalar]
	require(size > 0 && size%element.ElementSize() == 0, "a reduction of no whole number of elements")
	operands := []operand{d.resolve(out, size, 1), d.resolve(low, size, 1), d.resolve(high, size, 1)}
	for _, o := range operands {
		require(o.block != nil, "a reduction of host memory")
		require(o.Offset%element.ElementSize() == 0, "a misaligned operand")
		require(o.Offset == out.Offset || !overlap(operands[0], o, size, 1), "a result that overlaps a part of an operand")
	}
	kernel, _ := op.Kernel(element.Type()) // Reduces has found it
	return d.submit(func() {
		kernel(operands[0].row(0, size), operands[1].row(0, size), operands[2].row(0, size))
	}, operands...)
}
