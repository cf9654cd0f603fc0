package mpiexec

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// locate looks for the program as mpirun does: in -path, in PATH, and in the ranks' directory, and then in ours.
// What is in none of them may be a Go package, and is left to the launcher.
func (s *segment) locate() (err error) {
	if s.Dir != "" {
		if s.Dir, err = filepath.Abs(s.Dir); err != nil {
			return err
		}
		if info, err := os.Stat(s.Dir); err != nil || !info.IsDir() {
			return fmt.Errorf("-wdir: %s is not a directory", s.Dir)
		}
	}
	var dirs []string
	switch {
	case filepath.IsAbs(s.Program):
		return nil
	case !strings.Contains(s.Program, "/"):
		dirs = append(filepath.SplitList(s.path), filepath.SplitList(os.Getenv("PATH"))...)
	}
	for _, dir := range append(dirs, s.Dir, ".") {
		if dir, err = filepath.Abs(cmp.Or(dir, ".")); err != nil {
			return err
		}
		// Join would take a ".." for the way back from a symbolic link.
		if path, err := exec.LookPath(dir + "/" + strings.TrimPrefix(s.Program, "./")); err == nil {
			s.Program = path
			break
		}
	}
	return nil
}
