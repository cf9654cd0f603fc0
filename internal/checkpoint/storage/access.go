package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// lasting are the errors that another try would meet again.
var lasting = []error{
	fs.ErrExist, fs.ErrNotExist, fs.ErrPermission,
	syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EROFS,
	syscall.ENOTDIR, syscall.EISDIR, syscall.ENAMETOOLONG, syscall.ELOOP, syscall.EINVAL,
}

// pauses come to about a third of a second.
func pauses(ctx context.Context) backoff.BackOff {
	const retries = 3
	return backoff.WithContext(backoff.WithMaxRetries(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0),
	), retries), ctx)
}

// retry repeats a call of the backend after a transient error.
func retry(ctx context.Context, call func() error) error {
	err := backoff.Retry(func() error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		err := call()
		_, marked := errors.AsType[*backoff.PermanentError](err)
		if !marked && slices.ContainsFunc(lasting, func(target error) bool { return errors.Is(err, target) }) {
			return backoff.Permanent(err)
		}
		return err
	}, pauses(ctx))
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *Store) put(ctx context.Context, f file, content Content, mode Mode) error {
	if err := f.check(); err != nil {
		return err
	}
	if err := retry(ctx, func() error { return s.backend.Put(ctx, path.Join(s.folder, f.String()), content, mode) }); err != nil {
		return fmt.Errorf("writing %s: %w", f, err)
	}
	return nil
}

// get is the backend's Get, for a file that should be there.
func (s *Store) get(ctx context.Context, f file, offset int, into []byte) (size int, err error) {
	err = retry(ctx, func() error {
		size, err = s.backend.Get(ctx, path.Join(s.folder, f.String()), offset, into)
		return err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, damage(f.String(), fs.ErrNotExist)
	case err != nil:
		return 0, fmt.Errorf("reading %s: %w", f, err)
	}
	return size, nil
}

func (s *Store) remove(ctx context.Context, files []stored) error {
	if len(files) == 0 {
		return nil
	}
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = path.Join(s.folder, f.name)
	}
	if err := retry(ctx, func() error { return s.backend.Delete(ctx, names) }); err != nil {
		return fmt.Errorf("removing files: %w", err)
	}
	return nil
}
