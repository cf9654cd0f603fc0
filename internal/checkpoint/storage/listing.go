package storage

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// A listing is what a place held. It is no snapshot: what came or went while it was made may be missing.
type listing struct {
	files   []stored     // by name
	sizes   map[file]int // of those that are not temporary
	folders []string
	// versions are the newest first.
	versions []ID
	// generation is the highest that has left a file. It is 0 in a new place.
	generation int
}

func (s *Store) list(ctx context.Context) (*listing, error) {
	var entries []Entry
	err := retry(ctx, func() (err error) {
		entries, err = s.backend.List(ctx, s.folder)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing the files: %w", err)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	l := &listing{sizes: map[file]int{}}
	for _, entry := range entries {
		if entry.Folder {
			l.folders = append(l.folders, entry.Name)
		} else if f, ours := parseName(entry.Name); ours {
			f.size = entry.Size
			l.add(f)
		}
	}
	slices.SortFunc(l.versions, func(a, b ID) int { return b.Compare(a) })
	return l, nil
}

func (l *listing) add(f stored) {
	l.files = append(l.files, f)
	if f.temporary {
		return
	}
	l.sizes[f.file] = f.size
	l.generation = max(l.generation, f.id.Generation)
	if f.kind == manifestFile {
		l.versions = append(l.versions, f.id)
	}
}

func (l *listing) has(f file) bool {
	_, there := l.sizes[f]
	return there
}

func (l *listing) where(wanted func(stored) bool) []stored {
	return slices.DeleteFunc(slices.Clone(l.files), func(f stored) bool { return !wanted(f) })
}

// complete checks that all of a version's parts are there, with their sizes.
func (l *listing) complete(m *Manifest) error {
	for i := range m.Parts {
		p := &m.Parts[i]
		size, there := l.sizes[p.file()]
		if !there {
			return damage(p.Name(), fs.ErrNotExist)
		}
		if err := p.checkSize(size); err != nil {
			return err
		}
	}
	return nil
}

// Versions lists those that have been committed, the newest first. A place that does not exist has none.
// The newest is among them even if its manifest has been lost, and reading that then gives ErrDamaged.
func (s *Store) Versions(ctx context.Context) ([]ID, error) {
	l, err := s.list(ctx)
	if err != nil {
		return nil, s.wrap(err)
	}
	var newest ID
	for _, f := range l.files {
		if f.kind == receiptFile && f.id.Compare(newest) > 0 {
			newest = f.id
		}
	}
	// An older receipt may only have outlived the pruning of its version.
	if newest != (ID{}) && (len(l.versions) == 0 || newest.Compare(l.versions[0]) > 0) {
		return slices.Insert(l.versions, 0, newest), nil
	}
	return l.versions, nil
}
