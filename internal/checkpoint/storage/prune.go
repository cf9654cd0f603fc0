package storage

import (
	"context"
	"errors"
	"io/fs"
	"slices"
)

// Prune keeps newest, all that is later, and the newest version before it that is whole and not in damaged.
// It removes every other file of ours that is older than newest. Once superseded it does nothing, and returns nil.
func (s *Store) Prune(ctx context.Context, newest ID, damaged []ID) error {
	return s.wrapVersion(newest, s.prune(ctx, newest, damaged))
}

func (s *Store) prune(ctx context.Context, newest ID, damaged []ID) error {
	l, err := s.list(ctx)
	if err != nil {
		return err
	}
	if err := s.checkOwner(ctx, l, newest.Generation); errors.Is(err, ErrSuperseded) {
		return nil
	} else if err != nil {
		return err
	}
	manifests, err := s.manifests(ctx, l)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && !l.has(manifestOf(newest)):
		return nil // another rank is pruning, or has done
	case err != nil:
		return err
	case manifests[newest] == nil:
		return damage(manifestOf(newest).String(), errors.New("it cannot be read back"))
	}
	if err := l.complete(manifests[newest]); err != nil && l.versions[0] != newest {
		return nil // a later version's writer has taken its parts for orphans
	} else if err != nil {
		return err
	}
	kept, previous := map[file]bool{}, false
	for _, id := range l.versions {
		m := manifests[id]
		if id.Compare(newest) < 0 {
			if previous || m == nil || slices.Contains(damaged, id) || l.complete(m) != nil {
				continue
			}
			previous = true
		}
		kept[manifestOf(id)] = true
		markParts(kept, m)
	}
	return s.sweep(ctx, l, func(f stored) bool { return f.before(newest) && (f.temporary || !kept[f.file]) })
}

// before reports that a file was written for something older than a version.
func (f file) before(id ID) bool {
	switch f.kind {
	case claimFile, releaseFile:
		return f.id.Generation < id.Generation
	case heartbeatFile:
		id.Sequence = 0
	}
	return f.id.Compare(id) < 0
}

// Discard removes the parts that were written for a version, unless it exists or another version lists them.
// What earlier epochs left uncommitted of layer 0 goes too, or it could keep a disk full for good.
// It is for the rank that would have committed the version, once any Commit of it has returned.
func (s *Store) Discard(ctx context.Context, id ID) error {
	return s.wrapVersion(id, s.discard(ctx, id))
}

func (s *Store) discard(ctx context.Context, id ID) error {
	// The version may have existed and been pruned, and have left constant parts to later ones.
	// A listing can miss all of those while they come and go, but then the next one differs.
	first, err := s.list(ctx)
	if err != nil {
		return err
	}
	l, err := s.list(ctx)
	if err != nil || l.has(manifestOf(id)) || !slices.Equal(first.versions, l.versions) {
		return err
	}
	manifests, err := s.manifests(ctx, l)
	if err == nil {
		err = s.checkOwner(ctx, l, id.Generation)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrSuperseded) {
		return nil // whoever goes on will prune them
	} else if err != nil {
		return err
	}
	kept := map[file]bool{}
	for _, version := range l.versions {
		markParts(kept, manifests[version])
	}
	epoch := ID{Generation: id.Generation, Epoch: id.Epoch}
	return s.sweep(ctx, l, func(f stored) bool {
		if f.temporary {
			return (f.kind == partFile || f.kind == manifestFile) && (f.id == id || f.before(epoch))
		}
		abandoned := f.layer == 0 && f.before(epoch) && !l.has(manifestOf(f.id))
		return f.kind == partFile && !kept[f.file] && (f.id == id || abandoned)
	})
}

// manifests reads all those of a listing, and leaves out the damaged. One that has gone since is an error,
// and so is one in a later format: nobody knows which files those need.
func (s *Store) manifests(ctx context.Context, l *listing) (map[ID]*Manifest, error) {
	manifests := map[ID]*Manifest{}
	for _, id := range l.versions {
		m, err := s.manifest(ctx, id)
		if err != nil && (!errors.Is(err, ErrDamaged) || errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		manifests[id] = m
	}
	return manifests, nil
}

// markParts adds those of m, which may be nil.
func markParts(files map[file]bool, m *Manifest) {
	if m == nil {
		return
	}
	for i := range m.Parts {
		files[m.Parts[i].file()] = true
	}
}

// sweep removes the manifests among the unwanted files first, so that no version is ever without its parts.
func (s *Store) sweep(ctx context.Context, l *listing, unwanted func(stored) bool) error {
	if err := s.remove(ctx, l.where(func(f stored) bool { return f.kind == manifestFile && unwanted(f) })); err != nil {
		return err
	}
	rest := l.where(func(f stored) bool { return f.kind != manifestFile && unwanted(f) })
	if err := s.remove(ctx, rest); err != nil {
		return err
	}
	// A fenced rank may have committed some of those parts meanwhile. Had it done so any later, it would see that they have gone.
	orphaned := map[ID]bool{}
	for _, f := range rest {
		if f.kind == partFile && !f.temporary && !l.has(manifestOf(f.id)) {
			orphaned[f.id] = true
		}
	}
	if len(orphaned) == 0 {
		return nil
	}
	now, err := s.list(ctx)
	if err != nil {
		return err
	}
	return s.withdraw(ctx, now, orphaned)
}
