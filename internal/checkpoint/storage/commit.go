package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// Commit makes a version exist, atomically and durably. It may be repeated. If a part is not there with its size, the
// error is ErrDamaged. After any other error, ErrSuperseded included, the version may exist all the same.
func (s *Store) Commit(ctx context.Context, m *Manifest) error {
	return s.wrapVersion(m.ID, s.commit(ctx, m))
}

func (s *Store) commit(ctx context.Context, m *Manifest) error {
	encoded := m.Encode()
	if len(encoded) > maxRecord {
		return fmt.Errorf("the manifest has %d bytes, and the limit is %d", len(encoded), maxRecord)
	}
	// From here on it is the manifest as a later job will read it.
	m, err := decodeManifest(encoded)
	if err != nil {
		return fmt.Errorf("the manifest would be read as %s", err.Error())
	}
	l, err := s.list(ctx)
	if err != nil {
		return err
	}
	if err := s.checkOwner(ctx, l, m.ID.Generation); err != nil {
		return err
	}
	if err := l.complete(m); err != nil {
		return err
	}
	if l.has(manifestOf(m.ID)) {
		switch old, err := s.manifest(ctx, m.ID); {
		case err == nil && !bytes.Equal(old.Encode(), encoded):
			return errors.New("it has been committed with other contents")
		case err != nil && !errors.Is(err, ErrDamaged):
			return err
		}
	}
	// One that is there is written again, since its writer may have stopped before the sync.
	err = s.put(ctx, manifestOf(m.ID), Bytes(encoded), Replace)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil {
		// Parts alone may be what a kill has left. The receipt shows that they have lost their manifest.
		_ = s.put(ctx, receiptOf(m.ID), Bytes(nil), Volatile) // the version is whole without it
	}
	// If the temporary file has been pruned, confirm says why.
	return cmp.Or(s.confirm(ctx, m), err)
}

// confirm looks again, since this rank may have been frozen for any time since it looked.
func (s *Store) confirm(ctx context.Context, m *Manifest) error {
	l, err := s.list(ctx)
	if err != nil {
		return err
	}
	// A whole version is never taken back: another job may have resumed from it.
	incomplete := l.complete(m)
	if incomplete != nil {
		if err := s.withdraw(ctx, l, map[ID]bool{m.ID: true}); err != nil {
			return err
		}
	}
	if err := s.checkOwner(ctx, l, m.ID.Generation); err != nil {
		return err
	}
	return incomplete
}

// withdraw takes back versions that were committed too late, when their parts were being removed.
func (s *Store) withdraw(ctx context.Context, l *listing, ids map[ID]bool) error {
	return s.remove(ctx, l.where(func(f stored) bool {
		return ids[f.id] && !f.temporary && (f.kind == receiptFile || f.kind == manifestFile)
	}))
}
