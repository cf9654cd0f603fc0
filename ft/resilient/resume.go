package resilient

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// resume reads the newest whole version on storage. lost is why memory has none, or nil if it never had one.
func (e *Epoch) resume(ctx context.Context, lost error) (*version, error) {
	a, leads := e.archive, e.work.Rank() == leader
	var search candidates
	if leads {
		search.archive = a
		search.ids, search.err = a.place.Versions(ctx)
	}
	for {
		var encoded []byte
		var own error
		if leads {
			encoded, own = search.next(ctx, lost)
		}
		if err := e.together(ctx, classify(own)); err != nil {
			return nil, err
		}
		encoded, err := bcastBytes(ctx, e.private, encoded, leader)
		if err != nil {
			return nil, e.interrupt(err)
		} else if len(encoded) == 0 {
			return nil, nil
		}
		switch next, err := e.read(ctx, encoded); {
		case err == nil:
			if leads {
				a.log.Info("resuming from storage", zap.Stringer("place", a.place), zap.Stringer("version", search.ids[0]),
					zap.Int("step", next.step), zap.NamedError("because", lost))
			}
			return next, nil
		case !errors.Is(err, storage.ErrDamaged):
			return nil, err
		case leads:
			search.skip(err)
		}
	}
}

// candidates are the versions that the leader has yet to rule out.
type candidates struct {
	*archive
	ids     []storage.ID // the newest first
	err     error        // of their listing
	skipped []error
}

// next returns the manifest of ids[0], or nil if the place never had a version.
func (c *candidates) next(ctx context.Context, lost error) ([]byte, error) {
	for c.err == nil && len(c.ids) > 0 {
		m, err := c.place.Manifest(ctx, c.ids[0])
		if err == nil {
			return m.Encode(), nil
		} else if !errors.Is(err, storage.ErrDamaged) {
			return nil, err
		}
		if !errors.Is(err, fs.ErrNotExist) || !c.pruned(ctx) {
			c.skip(err)
		}
	}
	switch {
	case c.err != nil:
		return nil, c.err
	case c.skipped != nil:
		return nil, fmt.Errorf("%w: every version on storage is damaged: %s", ErrDataLost, errors.Join(c.skipped...).Error())
	case lost != nil:
		return nil, fmt.Errorf("%w, and %v has no version yet", lost, c.place)
	}
	return nil, nil
}

// pruned reports that ids[0] has gone since the listing, in favour of later versions. It then begins again with those.
func (c *candidates) pruned(ctx context.Context) bool {
	ids, err := c.place.Versions(ctx)
	if slices.Contains(ids, c.ids[0]) || err == nil && len(ids) == 0 {
		return false
	}
	c.ids, c.err = ids, err
	return true
}

func (c *candidates) skip(why error) {
	c.log.Error("skipping a damaged checkpoint", zap.Error(why))
	c.mu.Lock()
	defer c.mu.Unlock()
	// The damage may be in the constants that this rank would list again.
	c.damaged, c.constants = append(c.damaged, c.ids[0]), [2]storedConstants{}
	c.ids, c.skipped = c.ids[1:], append(c.skipped, why)
}

// read is a collective that makes a version in memory of one on storage.
func (e *Epoch) read(ctx context.Context, manifest []byte) (*version, error) {
	m, err := storage.DecodeManifest(manifest)
	if err != nil {
		return nil, err
	}
	next := e.newVersion(m.Step)
	next.constantsFrom = next.id
	next.stored.Store(true)
	for _, i := range [...]int{constant, changing} {
		parts := slices.DeleteFunc(slices.Clone(m.Parts), func(p storage.Part) bool { return min(p.Layer, constant) != i })
		if len(parts) > 0 || i == changing {
			if next.layers[i], err = e.readLayer(ctx, m.ID, parts); err != nil {
				return nil, err
			}
		}
	}
	return next, nil
}

// readLayer cuts the stored parts into one for each rank.
func (e *Epoch) readLayer(ctx context.Context, id storage.ID, stored []storage.Part) (*layer, error) {
	place, rank, chunks := e.archive.place, e.work.Rank(), make([][]layout.Chunk, len(stored))
	// The manifest's sizes are not trusted for an allocation until the last byte of every part has been read.
	var own error
	for i := range stored {
		chunks[i] = stored[i].Chunks
		if size := layout.SizeOf(chunks[i]); i%e.work.Size() == rank && size > 0 && own == nil {
			own = place.ReadPart(ctx, &stored[i], size-1, make([]byte, 1))
		}
	}
	if err := e.together(ctx, inVersion(id, own)); err != nil {
		return nil, err
	}
	index, err := layout.NewIndex(chunks)
	if err != nil {
		return nil, inVersion(id, fmt.Errorf("the manifest in %v is %w: %w", place, storage.ErrDamaged, err))
	}
	parts, sources := index.Cut(e.work.Size())
	s, err := newScheme(parts, e.placement())
	if err != nil {
		return nil, err
	}
	l := e.newLayer(s, nil)
	into := l.dataOf(rank)
	for _, span := range sources[rank] {
		if own == nil {
			own, into = place.ReadPart(ctx, &stored[span.Part], span.At, into[:span.Bytes]), into[span.Bytes:]
		}
	}
	if err := e.together(ctx, inVersion(id, own)); err != nil {
		return nil, err
	}
	return l, e.protect(ctx, l, noCopies)
}

func inVersion(id storage.ID, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("version %v: %w", id, err)
}
