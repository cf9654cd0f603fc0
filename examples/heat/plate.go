package main

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
)

// Temperatures in kelvin. Far from zero, they never become denormal numbers, which are slow.
const (
	cold    = 200.0
	ambient = 300.0
	hot     = 400.0
)

// A pipe runs through the plate and holds a disc of it at one temperature. Its centre is in
// hundredths of the width and height, and its radius in hundredths of the shorter of the two.
type pipe struct {
	x, y, radius int
	temperature  float64
}

var pipes = []pipe{
	{22, 36, 9, hot},
	{52, 72, 7, hot},
	{80, 28, 5, hot},
	{50, 28, 6, cold},
	{24, 76, 4, cold},
	{77, 66, 8, cold},
}

// A plate is a grid of temperatures, row by row. Its edges and its pipes are fixed.
type plate struct {
	width, height int
	cells         []float64
	fixed         []bool
}

func newPlate(width, height int) *plate {
	p := &plate{width, height, make([]float64, width*height), make([]bool, width*height)}
	for i := range p.cells {
		x, y := i%width, i/width
		p.cells[i] = ambient
		p.fixed[i] = x == 0 || y == 0 || x == width-1 || y == height-1
		for _, pipe := range pipes {
			// Integers put the rim in the same cells on every architecture.
			dx, dy := x-pipe.x*width/100, y-pipe.y*height/100
			if r := pipe.radius * min(width, height) / 100; dx*dx+dy*dy <= r*r {
				p.cells[i], p.fixed[i] = pipe.temperature, true
			}
		}
	}
	return p
}

// checksum covers every bit of every cell.
func (p *plate) checksum() []byte {
	bits := make([]byte, 0, 8*len(p.cells))
	for _, temperature := range p.cells {
		bits = binary.LittleEndian.AppendUint64(bits, math.Float64bits(temperature))
	}
	sum := sha256.Sum256(bits)
	return sum[:8]
}
