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

func (b Box) end(d int) int { return b.Start[d] + b.Size[d] }

func (b Box) clone() Box { return Box{slices.Clone(b.Start), slices.Clone(b.Size)} }

// with returns the box with another range in one dimension.
func (b Box) with(d, start, end int) Box {
	b = b.clone()
	b.Start[d], b.Size[d] = start, end-start
	return b
}

func (b Box) meets(other Box) bool {
	for d := range b.Start {
		if max(b.Start[d], other.Start[d]) >= min(b.end(d), other.end(d)) {
			return false
		}
	}
	return true
}

// intersect is for boxes that meet.
func (b Box) intersect(other Box) Box {
	common := b.clone()
	for d := range b.Start {
		common.Start[d] = max(b.Start[d], other.Start[d])
		common.Size[d] = min(b.end(d), other.end(d)) - common.Start[d]
	}
	return common
}

// without returns what is left of some boxes once a hole has been cut in them.
func without(boxes []Box, hole Box) []Box {
	var left []Box
	for _, b := range boxes {
		if !b.meets(hole) {
			left = append(left, b)
			continue
		}
		common := b.intersect(hole)
		for d := range b.Start {
			if b.Start[d] < common.Start[d] {
				left = append(left, b.with(d, b.Start[d], common.Start[d]))
			}
			if common.end(d) < b.end(d) {
				left = append(left, b.with(d, common.end(d), b.end(d)))
			}
			b = b.with(d, common.Start[d], common.end(d))
		}
	}
	return left
}

// boxesOf divides the elements from first to end of a row-major array into boxes, in order. They are at most
// twice as many as the dimensions.
func boxesOf(shape []int, first, end int) []Box {
	var boxes []Box
	for first < end {
		b, stride, whole := Box{make([]int, len(shape)), make([]int, len(shape))}, product(shape), false
		for d, length := range shape {
			stride /= length
			b.Start[d], b.Size[d] = first/stride%length, 1
			if whole {
				b.Size[d] = length
			} else if whole = first%stride == 0 && end-first >= stride; whole {
				b.Size[d] = min(length-b.Start[d], (end-first)/stride)
			}
		}
		boxes, first = append(boxes, b), first+b.Volume()
	}
	return boxes
}
