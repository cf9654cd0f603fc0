package fakedevice

import "os"

func newFile() (*os.File, error) {
	file, err := os.CreateTemp("", "fakedevice")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
