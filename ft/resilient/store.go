package resilient

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
)

// A segment is the data of one part, or one shard of parity. It never changes once filled.
type segment struct {
	data []byte
	// users counts the versions that have it, and the writes to storage.
	users atomic.Int32
}

// A layer is one rank's share of some parts that were saved together.
type layer struct {
	*scheme
	segments map[int]*segment // by the scheme's numbers
}

func (l *layer) dataOf(number int) []byte {
	if s := l.segments[number]; s != nil {
		return s.data
	}
	return nil
}

// A version's layers. Storage knows them by these numbers too.
const (
	changing = iota
	constant
	layerCount
)

// versionID names the versions of a Run. The zero one stands for the time before any.
type versionID struct{ epoch, sequence int }

// version is one rank's share of a checkpoint. A replacement has heard of it before it has any layer.
type version struct {
	id     versionID
	step   int
	layers [layerCount]*layer // the constant one may be nil
	// constantsFrom is the version that first had the same constants.
	constantsFrom versionID
	stored        atomic.Bool // it is known to be on storage
}

func (v *version) known() bool { return v.layers[changing] != nil }

func (v *version) eachLayer() iter.Seq2[int, *layer] {
	return func(yield func(int, *layer) bool) {
		for i, l := range v.layers {
			if l != nil && !yield(i, l) {
				return
			}
		}
	}
}

func (v *version) segments() (all []*segment) {
	for _, l := range v.eachLayer() {
		for _, s := range l.segments {
			all = append(all, s)
		}
	}
	return all
}

// store is what one rank keeps from epoch to epoch.
type store struct {
	mu sync.Mutex
	// fresh is set in a replacement, until it has heard which version is current.
	fresh bool
	// since is the first epoch that this rank was in.
	since    int
	versions []*version // at most two, the oldest first
	pool
}

// current is the checkpoint, between the calls of an epoch that has had its survey.
func (s *store) current() *version { return s.versions[0] }

func (s *store) add(v *version) {
	retain(v.segments()...)
	s.versions = append(s.versions, v)
}

// keepOnly leaves one version, of which this rank may have nothing.
func (s *store) keepOnly(id versionID) {
	var kept *version
	for _, v := range s.versions {
		if v.id == id {
			kept = v
		} else {
			s.release(v.segments()...)
		}
	}
	s.fresh, s.versions = false, []*version{cmp.Or(kept, &version{id: id})}
}

// clear frees the memory, even if somebody keeps an Epoch.
func (s *store) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.versions = nil
	s.provide(nil)
}

// pool has the memory of the last segments to go. Touching new pages would cost more than the copy.
type pool struct {
	poolMu sync.Mutex
	unused [][]byte
}

func retain(segments ...*segment) {
	for _, s := range segments {
		s.users.Add(1)
	}
}

func (p *pool) release(segments ...*segment) {
	p.poolMu.Lock()
	defer p.poolMu.Unlock()
	for _, s := range segments {
		if s.users.Add(-1) == 0 {
			p.unused = append(p.unused, s.data)
		}
	}
}

// provide makes segments of the given sizes. Of the memory that is left it keeps one piece that would have served,
// to stand in for the next segment that a write to storage holds on to.
func (p *pool) provide(sizes []int) []*segment {
	p.poolMu.Lock()
	unused := p.unused
	take := func(size int) (memory []byte) {
		if i := slices.IndexFunc(unused, func(b []byte) bool { return cap(b) >= size && cap(b)-size <= size/64 }); i >= 0 {
			memory, unused = unused[i][:size], slices.Delete(unused, i, i+1)
		}
		return memory
	}
	segments := make([]*segment, len(sizes))
	for i, size := range sizes {
		segments[i] = &segment{data: take(size)}
	}
	p.unused = nil
	if len(sizes) > 0 {
		if reserve := take(sizes[0]); reserve != nil {
			p.unused = [][]byte{reserve}
		}
	}
	p.poolMu.Unlock()
	for i, s := range segments {
		if s.data == nil {
			s.data = make([]byte, sizes[i])
		}
	}
	return segments
}
