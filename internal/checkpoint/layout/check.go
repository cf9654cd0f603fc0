package layout

import (
	"errors"
	"fmt"
	"math"
)

// MaxDimensions is the most that an array may have.
const MaxDimensions = 32

// Check says why a chunk makes no sense. If it passes, no sum or product of its numbers overflows.
func (c *Chunk) Check() error {
	switch dimensions := max(1, len(c.Shape)); {
	case c.Element < 1 || c.Items < 0:
		return errors.New("the size of an element is out of range")
	case dimensions > MaxDimensions:
		return fmt.Errorf("the shape has %d dimensions, and the limit is %d", dimensions, MaxDimensions)
	case len(c.Start) != dimensions || len(c.Size) != dimensions:
		return fmt.Errorf("the shape has %d dimensions, the start %d and the size %d", len(c.Shape), len(c.Start), len(c.Size))
	case c.Encoded() && (len(c.Shape) != 1 || c.Size[0] != 1 || c.Type == Value && c.Shape[0] != 1):
		return errors.New("a Go value is not one element")
	}
	if c.Shape == nil {
		if c.Start[0] < 0 || c.Size[0] < 0 || c.Size[0] > math.MaxInt/c.Element || c.Start[0] > math.MaxInt-c.Size[0] {
			return fmt.Errorf("the offset %d is out of range", c.Start[0])
		}
		return nil
	}
	bytes := c.Element
	for d, length := range c.Shape {
		if length < 0 || c.Start[d] < 0 || c.Size[d] < 0 || c.Size[d] > length || c.Start[d] > length-c.Size[d] {
			return fmt.Errorf("the box of size %v at %v is not within the shape %v", c.Size, c.Start, c.Shape)
		}
		if length > math.MaxInt/bytes {
			return fmt.Errorf("an array of shape %v is too large", c.Shape)
		}
		bytes *= max(1, length)
	}
	return nil
}
