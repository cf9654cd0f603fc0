// Package storage keeps versions of a checkpoint in a directory or an object store.
// docs/checkpoint-format.md describes the files.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"sync"
)

// The errors that callers tell apart. Any other is a failure of the store.
var (
	ErrDamaged     = errors.New("damaged")
	ErrLaterFormat = errors.New("written in a later format")
	ErrBusy        = errors.New("in use by another job")
	ErrSuperseded  = errors.New("taken over by a later job")
)

// An Error is what a Store's methods return.
type Error struct {
	Place   string
	Version ID // or zero
	Cause   error
}

func (e *Error) Error() string {
	if e.Version == (ID{}) {
		return fmt.Sprintf("checkpoints in %s: %v", e.Place, e.Cause)
	}
	return fmt.Sprintf("checkpoints in %s: version %v: %v", e.Place, e.Version, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

// A Store is one place for versions. Its methods are safe for concurrent use.
type Store struct {
	// Pause, if set before any use, is called before each piece of a part is written, here and in the places beneath.
	Pause func()

	backend  Backend
	location string
	folder   string // within the backend
	readers  readers

	mu sync.Mutex
	// generation and job are those of the last Claim or Check that succeeded.
	generation int
	job        string
}

// New returns the place at the top of a backend. Errors call it location.
func New(backend Backend, location string) *Store {
	return &Store{backend: backend, location: location}
}

// Sub returns an independent place in the folder of this name. Any name is good, and is escaped as in a URL.
func (s *Store) Sub(name string) *Store {
	if name = url.PathEscape(name); strings.Trim(name, ".") == "" {
		name = "%" + name
	}
	return s.beneath(name)
}

func (s *Store) beneath(folder string) *Store {
	return &Store{
		Pause:    s.Pause,
		backend:  s.backend,
		location: strings.TrimSuffix(s.location, "/") + "/" + folder,
		folder:   path.Join(s.folder, folder),
	}
}

// Places returns this place, and after it those beneath it that hold any file of ours.
func (s *Store) Places(ctx context.Context) ([]*Store, error) {
	l, err := s.list(ctx)
	if err != nil {
		return nil, s.wrap(err)
	}
	return s.placesIn(ctx, l)
}

func (s *Store) placesIn(ctx context.Context, l *listing) ([]*Store, error) {
	places := []*Store{s}
	for _, folder := range l.folders {
		sub := s.beneath(folder)
		inner, err := sub.list(ctx)
		switch {
		case errors.Is(err, fs.ErrPermission): // a stranger's, such as lost+found
		case err != nil:
			return nil, sub.wrap(err)
		case len(inner.files) > 0:
			more, err := sub.placesIn(ctx, inner)
			if err != nil {
				return nil, err
			}
			places = append(places, more...)
		}
	}
	return places, nil
}

// String is the place's location.
func (s *Store) String() string { return s.location }

// wrap names the place in an error, which may be nil.
func (s *Store) wrap(err error) error { return s.wrapVersion(ID{}, err) }

// wrapVersion names the version too.
func (s *Store) wrapVersion(id ID, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Place: s.location, Version: id, Cause: err}
}

// damage says what is wrong with a file.
func damage(name string, cause error) error {
	return fmt.Errorf("%s is %w: %w", name, ErrDamaged, cause)
}
