package status

import (
	"fmt"
	"os"
)

// shortPath names an open directory briefly enough for a socket's address.
func shortPath(dir *os.File) string { return fmt.Sprint("/proc/self/fd/", dir.Fd()) }
