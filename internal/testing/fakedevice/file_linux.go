package fakedevice

import (
	"os"

	"golang.org/x/sys/unix"
)

func newFile() (*os.File, error) {
	const name = "fakedevice"
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
