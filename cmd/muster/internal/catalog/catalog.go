// Package catalog describes and verifies stored checkpoints, while a job may be writing and pruning them.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// A Place has at least one version, the newest first.
type Place struct {
	Location string    `json:"location"`
	Versions []Version `json:"versions"`
}

// A Version has only a name and faults if its manifest cannot be read.
type Version struct {
	Name string `json:"version"`
	*Contents
	// Verified says that every block has been read, and is right.
	Verified bool     `json:"verified,omitempty"`
	Faults   []string `json:"faults,omitempty"`
}

// Contents are what a manifest says.
type Contents struct {
	Step   int       `json:"step"`
	Ranks  int       `json:"ranks"`
	Time   time.Time `json:"time"`
	Bytes  int       `json:"bytes"`
	Arrays []Array   `json:"arrays,omitempty"`
}

// List reads the manifests of a place and of those beneath it.
func List(ctx context.Context, top *storage.Store) ([]Place, error) { return survey(ctx, top, false) }

// Verify reads every block too.
func Verify(ctx context.Context, top *storage.Store) ([]Place, error) { return survey(ctx, top, true) }

// Verdict fails if any version has a fault.
func Verdict(places []Place) error {
	all, bad := 0, 0
	for _, place := range places {
		for _, v := range place.Versions {
			if all++; v.Faults != nil {
				bad++
			}
		}
	}
	if bad > 0 {
		return fmt.Errorf("%d of %d versions cannot be loaded", bad, all)
	}
	return nil
}

func survey(ctx context.Context, top *storage.Store, verify bool) ([]Place, error) {
	stores, err := top.Places(ctx)
	if err != nil {
		return nil, err
	}
	places := []Place{}
	for _, store := range stores {
		s := surveyor{store: store, verify: verify, verified: map[partKey]error{}}
		versions, err := s.versions(ctx)
		if err != nil {
			return nil, err
		}
		if versions != nil {
			places = append(places, Place{Location: store.String(), Versions: versions})
		}
	}
	return places, nil
}

type surveyor struct {
	store  *storage.Store
	verify bool
	// verified has the outcome for each part, since versions share their constant ones.
	verified map[partKey]error
}

type partKey struct {
	name  string
	bytes int
	sum   uint32
}

// versions starts again if all that it listed were pruned before it had read them.
func (s *surveyor) versions(ctx context.Context) (versions []Version, err error) {
	const rounds = 100
	for round := range rounds {
		ids, err := s.store.Versions(ctx)
		// One listing can miss every version, if they come and go while it is made.
		if err != nil || len(ids) == 0 && round > 0 {
			return nil, err
		}
		for _, id := range ids {
			v, err := s.version(ctx, id)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
			versions = append(versions, v)
		}
		if versions != nil {
			return versions, nil
		}
	}
	return nil, fmt.Errorf("checkpoints in %s: a job replaces the versions faster than they can be read from here", s.store)
}

// version fails with fs.ErrNotExist for one that has been pruned.
func (s *surveyor) version(ctx context.Context, id storage.ID) (Version, error) {
	v := Version{Name: id.String()}
	m, err := s.store.Manifest(ctx, id)
	if errors.Is(err, fs.ErrNotExist) {
		// Pruning would have left a newer one.
		if now, failure := s.store.Versions(ctx); failure != nil || len(now) == 0 || now[0] != id {
			return v, cmp.Or(failure, err)
		}
	}
	if err != nil {
		return v, v.addFault(err)
	}
	v.Contents = &Contents{Step: m.Step, Ranks: m.Ranks, Time: m.Time}
	for i := range m.Parts {
		v.Bytes += m.Parts[i].Bytes()
	}
	if !s.verify {
		v.Arrays = arraysOf(m)
		return v, nil
	}
	for i := range m.Parts {
		if err := s.verifyPart(ctx, &m.Parts[i]); err != nil {
			// Pruning removes the manifest first. So while that is there, the fault is real.
			if _, gone := s.store.Manifest(ctx, id); gone != nil {
				return v, gone
			}
			if err := v.addFault(err); err != nil {
				return v, err
			}
		}
	}
	v.Verified = v.Faults == nil
	return v, nil
}

func (s *surveyor) verifyPart(ctx context.Context, p *storage.Part) error {
	key := partKey{p.Name(), p.Bytes(), p.Sum}
	err, known := s.verified[key]
	if !known {
		err = s.store.VerifyPart(ctx, p)
		s.verified[key] = err
	}
	return err
}

// addFault returns an error that is the store's fault, and not the version's.
func (v *Version) addFault(err error) error {
	failure, ok := errors.AsType[*storage.Error](err)
	if !ok || !errors.Is(err, storage.ErrDamaged) && !errors.Is(err, storage.ErrLaterFormat) {
		return err
	}
	v.Faults = append(v.Faults, failure.Cause.Error())
	return nil
}
