//go:build !linux

package status

import "os"

func shortPath(dir *os.File) string { return dir.Name() }
