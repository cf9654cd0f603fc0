// Package exact adds float64s without rounding.
package exact

// A Sum is a fixed-point number that is wide enough for any float64, with 77 bits to spare. Its bytes are a stored
// format, which datatype's Type.Portable describes. Any bits are a valid Sum.
type Sum struct {
	// Words is an integer in two's complement, least significant word first, in units of 2^-1074.
	Words [words]uint64
	// Infinities is 0 for a finite sum.
	Infinities uint64
}

const words = 34
