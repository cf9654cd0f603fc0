package storage

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cenkalti/backoff/v4"
)

// A directory is the Backend of a file system, at this absolute path.
type directory string

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

func (d directory) Put(ctx context.Context, name string, content Content, mode Mode) error {
	path := d.path(name)
	if mode == Volatile {
		return overwrite(path, content)
	}
	folder := filepath.Dir(path)
	if err := makeFolder(folder); err != nil {
		return err
	}
	temporary := Temporary(path, rand.Text())
	defer func() { _ = os.Remove(temporary) }() // what stays is pruned
	if err := writeSynced(ctx, temporary, content); err != nil {
		return err
	}
	publish := os.Rename
	if mode == Exclusive {
		publish = linkExclusive
	}
	if err := publish(temporary, path); err != nil {
		return err
	}
	return syncFolder(folder)
}

// overwrite writes in place, which needs no room on a full disk and waits for no other file's data.
func overwrite(path string, content Content) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	for piece := range content.Pieces {
		if _, err = file.Write(piece); err != nil {
			break
		}
	}
	return errors.Join(err, file.Close())
}

func writeSynced(ctx context.Context, path string, content Content) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = stream(ctx, file, content); err == nil {
		err = file.Sync()
	}
	if closing := file.Close(); err == nil {
		err = closing
	}
	if err == nil {
		err = context.Cause(ctx)
	}
	return err
}

// stream keeps the disk busy while it writes, so that little is left for the sync, which cannot be interrupted.
func stream(ctx context.Context, file *os.File, content Content) error {
	const stride, window = 2 << 20, 64 << 20
	out := bufio.NewWriterSize(file, min(content.Size, blockSize)) // joins small pieces, and passes large ones on
	written, started := 0, 0
	for piece := range content.Pieces {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if _, err := out.Write(piece); err != nil {
			return err
		}
		written += len(piece)
		for ; started+stride <= written-out.Buffered(); started += stride {
			if err := writeBack(file, started, stride, window); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// linkExclusive gives a file a second name, unless that is taken.
func linkExclusive(from, to string) error {
	err := os.Link(from, to)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) {
		return renameExclusive(from, to)
	}
	return err
}

// renameExclusive is for file systems without links. The file is empty for a moment.
func renameExclusive(from, to string) error {
	holder, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(holder.Close(), os.Rename(from, to))
}

// makeFolder is a durable os.MkdirAll.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A file server may be away or its files purged, so the target is not ours to create.
	if target, err := os.Readlink(path); err == nil {
		return backoff.Permanent(fmt.Errorf("%s is a link to %s, which does not exist", path, target))
	}
	parent := filepath.Dir(path)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A parent may allow new entries and no reading.
	if err := syncFolder(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	// Some network file systems have no such call, and need none.
	if err = folder.Sync(); errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = nil
	}
	return errors.Join(err, folder.Close())
}

func (d directory) Get(_ context.Context, name string, offset int, into []byte) (int, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if int64(offset) >= info.Size() {
		return int(info.Size()), nil
	}
	n, err := file.ReadAt(into, int64(offset))
	if errors.Is(err, io.EOF) {
		return offset + n, nil
	}
	return int(info.Size()), err
}

func (d directory) List(ctx context.Context, folder string) ([]Entry, error) {
	found, err := os.ReadDir(d.path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, entry := range found {
		if entry.IsDir() {
			entries = append(entries, Entry{Name: entry.Name(), Folder: true})
			continue
		}
		// A stranger's file costs no call, and cannot make the listing fail.
		if _, ours := parseName(entry.Name()); !ours {
			continue
		}
		switch info, err := os.Stat(filepath.Join(d.path(folder), entry.Name())); {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE):
		case err != nil:
			return nil, err
		case info.Mode().IsRegular():
			entries = append(entries, Entry{Name: entry.Name(), Size: int(info.Size())})
		}
	}
	return entries, context.Cause(ctx)
}

// Delete is durable, so that no crash brings back a manifest whose parts have gone.
func (d directory) Delete(ctx context.Context, names []string) error {
	for _, name := range names {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := os.Remove(d.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return syncFolder(filepath.Dir(d.path(names[0])))
}
