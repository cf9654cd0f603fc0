package resilient

import (
	"cmp"
	"slices"
	"sync"
)

// run is a range of an array.
type run struct {
	name, kind    string
	element       int // bytes in one
	offset, count int
}

func (r run) end() int   { return r.offset + r.count }
func (r run) bytes() int { return r.count * r.element }

// segment is one part of a checkpoint: the data of some runs, end to end. It never changes once filled.
type segment struct {
	runs []run
	data []byte
}

func sizeOf(runs []run) int {
	size := 0
	for _, r := range runs {
		size += r.bytes()
	}
	return size
}

// versionID names the versions of a Run. The zero one stands for the time before any.
type versionID struct{ epoch, sequence int }

// version is one rank's share of a checkpoint that has so many parts.
type version struct {
	id          versionID
	step, parts int
	segments    map[int]*segment
	// holders has the ranks that were given each part, and startedAs the names of those ranks. They are not reported.
	holders   [][]int
	startedAs []int
}

func find(versions []*version, id versionID) *version {
	if i := slices.IndexFunc(versions, func(v *version) bool { return v.id == id }); i >= 0 {
		return versions[i]
	}
	return nil
}

// store is what one rank keeps from epoch to epoch.
type store struct {
	mu sync.Mutex
	// fresh is set in a replacement, until it has heard which version is current.
	fresh    bool
	versions []*version // at most two, the oldest first
	// unused is the memory of the last version to go. Touching new pages would cost more than the copy.
	unused [][]byte
}

// keepOnly leaves one version, of which this rank may have nothing.
func (s *store) keepOnly(id versionID) {
	kept := cmp.Or(find(s.versions, id), &version{id: id})
	for _, v := range s.versions {
		for part, segment := range v.segments {
			if kept.segments[part] != segment {
				s.unused = append(s.unused, segment.data)
			}
		}
	}
	s.fresh, s.versions = false, []*version{kept}
}

// provide gives segments their memory, and lets go of the unused memory that fits none.
func (s *store) provide(segments []*segment) {
	unused := s.unused
	s.unused = nil
	for _, segment := range segments {
		size := sizeOf(segment.runs)
		if i := slices.IndexFunc(unused, func(b []byte) bool { return cap(b) >= size && cap(b)-size <= size/64 }); i >= 0 {
			segment.data = unused[i][:size]
			unused = slices.Delete(unused, i, i+1)
		}
	}
	for _, segment := range segments {
		if segment.data == nil {
			segment.data = make([]byte, sizeOf(segment.runs))
		}
	}
}

// clear frees the memory, even if somebody keeps an Epoch.
func (s *store) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.versions, s.unused = nil, nil
}
