package storage

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// writeBack starts a range on its way to the disk, and waits for the one that is a window behind.
func writeBack(file *os.File, offset, length, window int) error {
	err := unix.SyncFileRange(int(file.Fd()), int64(offset), int64(length), unix.SYNC_FILE_RANGE_WRITE)
	if err == nil && offset >= window {
		err = unix.SyncFileRange(int(file.Fd()), int64(offset-window), int64(length), unix.SYNC_FILE_RANGE_WAIT_BEFORE)
	}
	// Only a lack of the call is passed over: an error of the disk is reported once, and the sync would not see it.
	if err == nil || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
		return nil
	}
	return &fs.PathError{Op: "write", Path: file.Name(), Err: err}
}
