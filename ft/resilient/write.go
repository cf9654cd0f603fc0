package resilient

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// A snapshot is a rank's own parts of a version, which it keeps from being reused.
type snapshot struct {
	id, constantsFrom versionID
	step              int
	stored            *atomic.Bool
	schemes           [layerCount]*scheme
	parts             [layerCount]*segment
}

func newSnapshot(v *version, rank int) *snapshot {
	s := &snapshot{id: v.id, constantsFrom: v.constantsFrom, step: v.step, stored: &v.stored}
	for i, l := range v.eachLayer() {
		s.schemes[i], s.parts[i] = l.scheme, l.segments[rank]
	}
	s.retain()
	return s
}

func (s *snapshot) segments() []*segment {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.parts[:]), func(part *segment) bool { return part == nil })
}

func (s *snapshot) retain()         { retain(s.segments()...) }
func (s *snapshot) release(p *pool) { p.release(s.segments()...) }

// storedConstants are the files of a constant layer. A version lists those of the version before last, and not those
// of the last, so that one damaged file never spoils both.
type storedConstants struct {
	from  versionID
	parts []storage.Part
}

// write is one round's work. It releases the snapshot. failure is the store's, the same at all ranks, and err
// says that the epoch is over.
func (f *flusher) write(ctx context.Context, id storage.ID, s *snapshot, reused *storedConstants) (failure, err error) {
	own, failure := f.writeParts(ctx, id, s, reused != nil)
	s.release(f.pool)
	leads := f.comm.Rank() == leader
	if failure, err = firstError(ctx, f.comm, failure); err != nil {
		return nil, err
	}
	if failure == nil {
		gathered, err := gatherBytes(ctx, f.comm, storage.EncodeParts(own), leader)
		if err != nil {
			return nil, err
		}
		if leads {
			failure = f.commit(ctx, &storage.Manifest{ID: id, Step: s.step, Ranks: f.comm.Size(), Time: time.Now()}, gathered, s, reused)
		}
	}
	if leads && failure != nil && ctx.Err() == nil {
		_ = f.place.Discard(ctx, id) // what it leaves goes with the next version's pruning
	}
	if failure, err = firstError(ctx, f.comm, failure); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastWrite = time.Now()
	return failure, nil
}

// writeParts leaves out what another rank's part has too.
func (f *flusher) writeParts(ctx context.Context, id storage.ID, s *snapshot, reuse bool) (parts []storage.Part, err error) {
	rank := f.comm.Rank()
	f.priority.beginWrite()
	for i, part := range s.parts {
		if part == nil || i == constant && reuse {
			continue
		}
		var chunks []layout.Chunk
		var data [][]byte
		rest := part.data
		for number, c := range s.schemes[i].parts[rank] {
			if s.schemes[i].index.Needed(rank, number) {
				chunks, data = append(chunks, c), append(data, rest[:c.Bytes()])
			}
			rest = rest[c.Bytes():]
		}
		if len(chunks) == 0 {
			continue
		}
		written, err := f.place.WritePart(ctx, id, i, rank, chunks, data)
		if err != nil {
			return nil, err
		}
		parts = append(parts, written)
	}
	return parts, nil
}

func (f *flusher) commit(ctx context.Context, m *storage.Manifest, gathered [][]byte, s *snapshot, reused *storedConstants) error {
	for _, encoded := range gathered {
		parts, err := storage.DecodeParts(encoded)
		if err != nil {
			return err
		}
		m.Parts = append(m.Parts, parts...)
	}
	f.mu.Lock()
	damaged, last := slices.Clone(f.damaged), f.constants[1]
	// A commit that fails may take effect all the same, and nobody then knows which constants the pruning keeps.
	f.constants = [2]storedConstants{}
	f.mu.Unlock()
	if reused != nil {
		m.Parts = append(m.Parts, reused.parts...)
	}
	if err := cmp.Or(f.place.Commit(ctx, m), ctx.Err()); err != nil {
		return err
	}
	f.mu.Lock()
	f.constants[0], f.constants[1] = last, storedConstants{s.constantsFrom,
		slices.DeleteFunc(slices.Clone(m.Parts), func(p storage.Part) bool { return p.Layer != constant })}
	f.mu.Unlock()
	f.log.Info("wrote a checkpoint", zap.Int("step", m.Step), zap.Stringer("version", m.ID))
	if err := f.place.Prune(ctx, m.ID, damaged); err != nil && ctx.Err() == nil {
		f.log.Error("could not remove old checkpoints", zap.Error(err))
	}
	return nil
}
