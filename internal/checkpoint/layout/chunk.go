// Package layout says which elements of which arrays the parts of a checkpoint hold, and finds them again.
package layout

import "slices"

// The element types of Go values. Each such element has a size of its own.
const (
	// Value is an array of one element, which is one Go value.
	Value = "gob"
	// List is an array with an element for each rank that saved it, which is a slice of Go values.
	List = "gob-list"
)

// A Chunk is a box of a named array. Its data is the box's elements in row-major order.
type Chunk struct {
	Name string
	// Type names the element alike in every language. GoType is Go's name for it, and is never stored.
	Type, GoType string
	Element      int // bytes in one, at least 1
	// Shape is that of the whole array. It is nil for a range of an array whose shape was not given,
	// and the box then has one dimension.
	Shape []int
	Box
	// Items is the length of the slice in a List's element.
	Items int
}

// Bytes is the size of the chunk's data.
func (c *Chunk) Bytes() int { return c.Volume() * c.Element }

// Encoded reports that the elements are Go values.
func (c *Chunk) Encoded() bool { return c.Type == Value || c.Type == List }

// Equal reports that two chunks are the same in every field.
func (c *Chunk) Equal(other *Chunk) bool {
	return c.Name == other.Name && c.Type == other.Type && c.GoType == other.GoType && c.Element == other.Element &&
		c.Items == other.Items && slices.Equal(c.Shape, other.Shape) && c.Box.Equal(other.Box)
}

// SizeOf is the size of a part that holds the chunks' data end to end.
func SizeOf(chunks []Chunk) int {
	size := 0
	for i := range chunks {
		size += chunks[i].Bytes()
	}
	return size
}
