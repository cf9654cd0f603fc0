package layout

import (
	"fmt"
	"iter"
	"slices"
	"sort"
)

// A Move brings a region of a part to a region of a wanted chunk's data.
type Move struct {
	Part       int
	From, Into Region
}

// Check says why a chunk cannot be loaded.
func (x *Index) Check(wanted *Chunk) error {
	a := x.arrays[wanted.Name]
	switch {
	case a == nil:
		return fmt.Errorf("nothing was saved under the name %q", wanted.Name)
	case wanted.Volume() > 0 && (a.typed.Volume() > 0 || wanted.Encoded()) && !a.typed.sameType(wanted):
		return fmt.Errorf("%q was saved as %s, not %s", wanted.Name, a.typed.typeName(), wanted.typeName())
	case wanted.Encoded():
		return nil
	case wanted.Shape != nil && a.shape != nil && !slices.Equal(wanted.Shape, a.shape):
		return fmt.Errorf("%q was saved with the shape %v, not %v", wanted.Name, a.shape, wanted.Shape)
	case wanted.Shape != nil && a.length > product(wanted.Shape):
		return fmt.Errorf("%q was saved with %d elements, which do not fit the shape %v", wanted.Name, a.length, wanted.Shape)
	case wanted.Shape == nil && wanted.Volume() > 0 && wanted.end(0) > a.length:
		return fmt.Errorf("element %d of %q was not saved", max(wanted.Start[0], a.length), wanted.Name)
	}
	found := 0
	for m := range x.Find(wanted) {
		found += m.From.Volume()
	}
	if found < wanted.Volume() {
		return fmt.Errorf("element %s of %q was not saved", x.firstMissing(wanted), wanted.Name)
	}
	return nil
}

func (x *Index) firstMissing(wanted *Chunk) string {
	var missing []Box
	for _, r := range wanted.regions(x.arrays[wanted.Name].viewFor(wanted).shape, 0) {
		missing = append(missing, r.Box)
	}
	for m := range x.Find(wanted) {
		missing = without(missing, m.From.Box)
	}
	return coordinates(slices.MinFunc(missing, func(a, b Box) int { return slices.Compare(a.Start, b.Start) }).Start)
}

func coordinates(point []int) string {
	if len(point) == 1 {
		return fmt.Sprint(point[0])
	}
	return fmt.Sprint(point)
}

// String gives the first and the last element of a box that is not empty.
func (b Box) String() string {
	last := make([]int, len(b.Start))
	for d := range last {
		last[d] = b.end(d) - 1
	}
	return coordinates(b.Start) + " to " + coordinates(last)
}

func (a *array) viewFor(wanted *Chunk) *view {
	if wanted.Shape == nil || a.shape != nil {
		return a.view
	}
	i := slices.IndexFunc(a.views, func(v *view) bool { return slices.Equal(v.shape, wanted.Shape) })
	if i < 0 {
		v, _ := a.viewAs(wanted.Shape)
		i, a.views = len(a.views), append(a.views, v)
	}
	return a.views[i]
}

// Find yields the moves that fill a chunk that has passed Check, and is not Encoded.
func (x *Index) Find(wanted *Chunk) iter.Seq[Move] {
	return func(yield func(Move) bool) {
		v := x.arrays[wanted.Name].viewFor(wanted)
		for _, into := range wanted.regions(v.shape, 0) {
			for _, from := range v.tree.meeting(into.Box) {
				for _, b := range from.kept {
					if !b.meets(into.Box) {
						continue
					}
					if common := b.intersect(into.Box); !yield(Move{from.part, from.narrowed(common), into.narrowed(common)}) {
						return
					}
				}
			}
		}
	}
}

// A Share is an encoded element, and for a List the range of its items that a reader takes.
type Share struct {
	Span
	Items, First, End int
}

// Shares returns what one of so many readers gets of a Value or a List that has passed Check. A List goes back to the
// ranks that saved it if they are as many, and is otherwise dealt out evenly, in order.
func (x *Index) Shares(name string, reader, readers int) []Share {
	a := x.arrays[name]
	if a.typed.Type == Value {
		return []Share{{Span: a.typed.span()}}
	}
	if a.shape[0] == readers {
		i, saved := slices.BinarySearchFunc(a.chunks, reader, func(c placed, rank int) int { return c.Start[0] - rank })
		if !saved {
			return nil
		}
		return []Share{{a.chunks[i].span(), a.chunks[i].Items, 0, a.chunks[i].Items}}
	}
	bound := func(reader int) int { return a.length/readers*reader + min(reader, a.length%readers) }
	first, end := bound(reader), bound(reader+1)
	var shares []Share
	for i := sort.SearchInts(a.itemsBefore, first+1) - 1; i < len(a.chunks) && a.itemsBefore[i] < end; i++ {
		c, before := a.chunks[i], a.itemsBefore[i]
		if s := (Share{c.span(), c.Items, max(0, first-before), min(c.Items, end-before)}); s.First < s.End {
			shares = append(shares, s)
		}
	}
	return shares
}
