package layout

import (
	"cmp"
	"slices"
)

// tree is a hierarchy of bounding boxes, so that n ranks' boxes are matched in n log n steps.
type tree struct {
	bounds      Box
	left, right *tree
	leaf        *extent
}

// newTree reorders the extents. It gives nil for none.
func newTree(extents []*extent) *tree {
	switch len(extents) {
	case 0:
		return nil
	case 1:
		return &tree{bounds: extents[0].frame, leaf: extents[0]}
	}
	t, widest, most := &tree{bounds: extents[0].frame.clone()}, 0, 0
	for d := range t.bounds.Start {
		first, last, end := t.bounds.Start[d], 0, 0
		for _, x := range extents {
			first, last, end = min(first, x.frame.Start[d]), max(last, x.frame.Start[d]), max(end, x.frame.end(d))
		}
		if t.bounds.Start[d], t.bounds.Size[d] = first, end-first; last-first > most {
			widest, most = d, last-first
		}
	}
	slices.SortFunc(extents, func(x, y *extent) int { return cmp.Compare(x.frame.Start[widest], y.frame.Start[widest]) })
	t.left, t.right = newTree(extents[:len(extents)/2]), newTree(extents[len(extents)/2:])
	return t
}

// meeting returns the extents whose frames meet a box, in the order in which they were saved.
func (t *tree) meeting(b Box) []*extent {
	found := t.collect(nil, b)
	slices.SortFunc(found, func(x, y *extent) int { return cmp.Or(cmp.Compare(x.part, y.part), cmp.Compare(x.at, y.at)) })
	return found
}

func (t *tree) collect(found []*extent, b Box) []*extent {
	switch {
	case t == nil || !t.bounds.meets(b):
		return found
	case t.leaf != nil:
		return append(found, t.leaf)
	}
	return t.right.collect(t.left.collect(found, b), b)
}
