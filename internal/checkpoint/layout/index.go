package layout

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/muster-ft/muster/internal/base/wire"
)

// An Index finds the elements of a checkpoint in its parts. Where chunks overlap, the first counts.
type Index struct {
	arrays map[string]*array
	// needed is false for a chunk that adds nothing to those before it.
	needed [][]bool
}

// placed is a chunk with its place: it is the number'th of a part, and begins at some byte of it.
type placed struct {
	*Chunk
	part, number, at int
}

func (p placed) span() Span { return Span{p.part, p.at, p.Bytes()} }

// array is what has been saved under one name.
type array struct {
	chunks []placed
	typed  placed // the first that is not empty, or else the first
	shaped placed // the first that has a shape, if any
	length int
	*view
	// views are for an array that was saved in ranges, and is loaded in blocks.
	views []*view
	// itemsBefore counts, for each chunk of a List, the items of those before it.
	itemsBefore []int
}

// view is an array's chunks as boxes of one shape. Without a shape it has one dimension.
type view struct {
	shape    []int
	tree     *tree
	overlaps []Overlap
}

// extent is a box of a chunk whose data is contiguous.
type extent struct {
	Region
	part, number int
	kept         []Box // what no earlier extent has
}

// An Overlap is a box of an array in two places.
type Overlap struct {
	Name  string
	Sides [2]Side
}

// A Side is a region of the chunk with some number in a part.
type Side struct {
	Part, Number int
	Region
}

func (x *extent) side(b Box) Side { return Side{x.part, x.number, x.narrowed(b)} }

// NewIndex takes chunks that have passed their Check, and keeps them.
func NewIndex(parts [][]Chunk) (*Index, error) {
	x := &Index{arrays: map[string]*array{}, needed: make([][]bool, len(parts))}
	for part, chunks := range parts {
		x.needed[part] = make([]bool, len(chunks))
		at := 0
		for number := range chunks {
			c := placed{&chunks[number], part, number, at}
			if x.arrays[c.Name] == nil {
				x.arrays[c.Name] = &array{typed: c}
			}
			if err := x.arrays[c.Name].add(c); err != nil {
				return nil, err
			}
			at += c.Bytes()
		}
	}
	for _, name := range x.Names() {
		a := x.arrays[name]
		if err := a.finish(x.needed); err != nil {
			return nil, err
		}
	}
	return x, nil
}

// Names lists the arrays in order.
func (x *Index) Names() []string { return slices.Sorted(maps.Keys(x.arrays)) }

func (a *array) add(c placed) error {
	if a.typed.Volume() == 0 && c.Volume() > 0 {
		a.typed = c
	}
	if c.Volume() > 0 && !a.typed.sameType(c.Chunk) {
		return fmt.Errorf("%q has %s elements at rank %d, and %s elements at rank %d",
			c.Name, a.typed.typeName(), a.typed.part, c.typeName(), c.part)
	}
	switch {
	case c.Shape == nil && c.Volume() > 0:
		a.length = max(a.length, c.end(0))
	case c.Shape == nil:
	case a.shaped.Chunk == nil:
		a.shaped = c
	case !slices.Equal(a.shaped.Shape, c.Shape):
		return fmt.Errorf("%q has the shape %v at rank %d, and %v at rank %d", c.Name, a.shaped.Shape, a.shaped.part, c.Shape, c.part)
	}
	a.chunks = append(a.chunks, c)
	return nil
}

// sameType goes by Go's names too, where both have one.
func (c *Chunk) sameType(other *Chunk) bool {
	return c.Type == other.Type && (c.Encoded() || c.Element == other.Element) &&
		(c.GoType == "" || other.GoType == "" || c.GoType == other.GoType)
}

func (c *Chunk) typeName() string { return cmp.Or(c.GoType, c.Type) }

func (a *array) finish(needed [][]bool) error {
	var shape []int
	if a.shaped.Chunk != nil {
		if shape = a.shaped.Shape; a.length > product(shape) {
			return fmt.Errorf("element %d of %q is beyond its shape %v", a.length-1, a.typed.Name, shape)
		}
		a.length, needed[a.shaped.part][a.shaped.number] = product(shape), a.shaped.Volume() == 0
	}
	var extents []*extent
	a.view, extents = a.viewAs(shape)
	for _, x := range extents {
		needed[x.part][x.number] = needed[x.part][x.number] || len(x.kept) > 0
	}
	needed[a.typed.part][a.typed.number] = true
	if a.typed.Type == List {
		return a.countItems()
	}
	return nil
}

func (a *array) countItems() error {
	if len(a.overlaps) > 0 {
		return fmt.Errorf("rank %d saves %q twice", a.overlaps[0].Sides[1].Part, a.typed.Name)
	}
	a.chunks = slices.DeleteFunc(a.chunks, func(c placed) bool { return c.Volume() == 0 })
	slices.SortFunc(a.chunks, func(b, c placed) int { return cmp.Compare(b.Start[0], c.Start[0]) })
	a.length = 0
	for _, c := range a.chunks {
		if c.Items > math.MaxInt-a.length {
			return fmt.Errorf("%q has too many values", c.Name)
		}
		a.itemsBefore, a.length = append(a.itemsBefore, a.length), a.length+c.Items
	}
	return nil
}

func (a *array) viewAs(shape []int) (*view, []*extent) {
	v, name := &view{shape: shape}, a.typed.Name
	// Equal boxes stay out of the tree, or state that every rank saves would cost n squared.
	var distinct []*extent
	first := map[string]*extent{}
	for _, c := range a.chunks {
		for _, r := range c.regions(shape, c.at) {
			x, key := &extent{Region: r, part: c.part, number: c.number}, string(wire.AppendInts(wire.AppendInts(nil, r.Start), r.Size))
			if earlier := first[key]; earlier != nil {
				v.overlaps = append(v.overlaps, Overlap{name, [2]Side{earlier.side(r.Box), x.side(r.Box)}})
			} else {
				first[key], distinct = x, append(distinct, x)
			}
		}
	}
	v.tree = newTree(slices.Clone(distinct))
	for _, x := range distinct {
		x.kept = []Box{x.frame}
		for _, earlier := range v.tree.meeting(x.frame) {
			if earlier == x || len(x.kept) == 0 {
				break
			}
			for _, b := range x.kept {
				if b.meets(earlier.frame) {
					common := b.intersect(earlier.frame)
					v.overlaps = append(v.overlaps, Overlap{name, [2]Side{earlier.side(common), x.side(common)}})
				}
			}
			x.kept = without(x.kept, earlier.frame)
		}
	}
	return v, distinct
}

// Overlaps lists them in the same order at every rank.
func (x *Index) Overlaps() []Overlap {
	var all []Overlap
	for _, name := range x.Names() {
		all = append(all, x.arrays[name].overlaps...)
	}
	return all
}

// Needed reports whether a part's chunk adds anything to those before it.
func (x *Index) Needed(part, number int) bool { return x.needed[part][number] }

// Len returns an array's length: that of its shape, or the end of its last range, or the number of a List's items.
func (x *Index) Len(name string) (n int, ok bool) {
	if a := x.arrays[name]; a != nil {
		return a.length, true
	}
	return 0, false
}
