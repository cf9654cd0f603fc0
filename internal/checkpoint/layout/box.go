package layout

import "slices"

// A Box is the elements from Start on, Size of them in each dimension. Its slices never change.
type Box struct{ Start, Size []int }

// Volume counts the box's elements.
func (b Box) Volume() int { return product(b.Size) }

func product(lengths []int) int {
	n := 1
	for _, length := range lengths {
		n *= length
	}
	return n
}

// Equal reports that two boxes are the same.
func (b Box) Equal(other Box) bool {
	return slices.Equal(b.Start, other.Start) && slices.Equal(b.Size, other.Size)
}
