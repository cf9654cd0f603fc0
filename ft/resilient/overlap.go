package resilient

import (
	"context"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
)

// An overlap is one range of an array in two places.
type overlap [2]extent

// overlaps lists them in the same order at every rank.
func (arrays index) overlaps() []overlap {
	var all []overlap
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		for _, repeat := range arrays[name].repeats {
			for kept := range arrays.find(repeat.run) {
				again := repeat.from(kept.offset)
				again.count = kept.count
				all = append(all, overlap{kept, again})
			}
		}
	}
	return all
}

// compareOverlaps is a collective that refuses a Save whose ranks disagree on an element. part is this rank's,
// and types has its arrays. The two digests of an overlap cancel if they are equal, so no data moves.
func (e *Epoch) compareOverlaps(ctx context.Context, overlaps []overlap, part []byte, types map[string]*datatype.Type) error {
	if len(overlaps) == 0 {
		return nil
	}
	differences, digests := make([]uint64, len(overlaps)), map[extent]uint64{}
	for i, pair := range overlaps {
		for _, x := range pair {
			if x.part != e.work.Rank() {
				continue
			}
			if _, known := digests[x]; !known {
				data := part[x.at:][:x.bytes()]
				types[x.name].ClearPadding(data)
				digests[x] = digest(data)
			}
			differences[i] ^= digests[x]
		}
	}
	if err := e.private.Allreduce(ctx, ft.Slice(differences), ft.Slice(differences), ft.BitXor); err != nil {
		return e.interrupt(err)
	}
	if i := slices.IndexFunc(differences, func(d uint64) bool { return d != 0 }); i >= 0 {
		kept, again := overlaps[i][0], overlaps[i][1]
		return fault.Invalid("elements %d to %d of %q are saved by rank %d and again by rank %d, with different values; "+
			"give each rank's data its own Offset", kept.offset, kept.end()-1, kept.name, kept.part, again.part)
	}
	return nil
}

func digest(data []byte) uint64 {
	hash := xxhash.New()
	// Its assembly cannot be preempted.
	for piece := range slices.Chunk(data, 1<<20) {
		_, _ = hash.Write(piece) // never fails
	}
	return hash.Sum64()
}
