package resilient

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/muster-ft/muster/internal/base/fault"
)

// extent is a run with its place: at bytes into a part.
type extent struct {
	run
	part, at int
}

// from drops the elements before offset.
func (x extent) from(offset int) extent {
	skipped := max(0, offset-x.offset)
	x.offset, x.count, x.at = x.offset+skipped, x.count-skipped, x.at+skipped*x.element
	return x
}

// array is what has been saved under one name.
type array struct {
	extents []extent // in order, with no overlap and none empty
	length  int
	// repeats are the ranges that were saved once more, and are left out of extents.
	repeats []extent
}

// index finds the elements of a checkpoint in its parts.
type index map[string]*array

func newIndex(parts [][]run) (index, error) {
	arrays := index{}
	for part, runs := range parts {
		at := 0
		for _, r := range runs {
			a := arrays[r.name]
			if a == nil {
				a = &array{}
				arrays[r.name] = a
			}
			if r.count == 0 {
				continue
			}
			if len(a.extents) > 0 && !a.holds(r) {
				return nil, fault.Invalid("%q has %s elements at rank %d, and %s elements at rank %d",
					r.name, a.extents[0].kind, a.extents[0].part, r.kind, part)
			}
			a.extents, at = append(a.extents, extent{r, part, at}), at+r.bytes()
		}
	}
	for _, a := range arrays {
		a.trimOverlaps()
	}
	return arrays, nil
}

func (a *array) holds(r run) bool {
	return a.extents[0].kind == r.kind && a.extents[0].element == r.element
}

func (a *array) trimOverlaps() {
	slices.SortStableFunc(a.extents, func(x, y extent) int { return cmp.Compare(x.offset, y.offset) })
	kept := a.extents[:0]
	for _, x := range a.extents {
		if repeat := x; x.offset < a.length {
			repeat.count = min(x.count, a.length-x.offset)
			a.repeats = append(a.repeats, repeat)
		}
		if x.end() > a.length {
			kept, a.length = append(kept, x.from(a.length)), x.end()
		}
	}
	a.extents = kept
}

// find yields the saved extents that lie in a run, in order.
func (arrays index) find(wanted run) iter.Seq[extent] {
	return func(yield func(extent) bool) {
		extents := arrays[wanted.name].extents
		first := sort.Search(len(extents), func(i int) bool { return extents[i].end() > wanted.offset })
		for _, x := range extents[first:] {
			x = x.from(wanted.offset)
			if x.count = min(x.count, wanted.end()-x.offset); x.count <= 0 || !yield(x) {
				return
			}
		}
	}
}

// check says why a run cannot be loaded.
func (arrays index) check(wanted run) error {
	a := arrays[wanted.name]
	if a == nil {
		return fmt.Errorf("nothing was saved under the name %q", wanted.name)
	}
	if wanted.count > 0 && len(a.extents) > 0 && !a.holds(wanted) {
		return fmt.Errorf("%q was saved as %s, not %s", wanted.name, a.extents[0].kind, wanted.kind)
	}
	next := wanted.offset
	for x := range arrays.find(wanted) {
		if x.offset == next {
			next = x.end()
		}
	}
	if next < wanted.end() {
		return fmt.Errorf("element %d of %q was not saved", next, wanted.name)
	}
	return nil
}

// cut divides the checkpoint into n parts of nearly equal size.
func (arrays index) cut(n int) [][]run {
	left := 0
	for _, a := range arrays {
		for _, x := range a.extents {
			left += x.bytes()
		}
	}
	parts, part, room := make([][]run, n), 0, max(1, left/n)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		if len(arrays[name].extents) == 0 {
			parts[0] = append(parts[0], run{name: name, element: 1})
		}
		for _, x := range arrays[name].extents {
			for x.count > 0 {
				if room <= 0 {
					part++
					room = max(1, left/(n-part))
				}
				r := x.run
				r.count = min(r.count, (room+r.element-1)/r.element)
				parts[part] = appendRun(parts[part], r)
				x, room, left = x.from(r.end()), room-r.bytes(), left-r.bytes()
			}
		}
	}
	return parts
}

// appendRun joins neighbours, or each cut would leave more runs than the last.
func appendRun(runs []run, r run) []run {
	if last := len(runs) - 1; last >= 0 && runs[last].name == r.name && runs[last].end() == r.offset {
		runs[last].count += r.count
		return runs
	}
	return append(runs, r)
}
