package spawn

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/job/settings"
)

// Command describes so many processes of one program.
type Command struct {
	Count   int
	Program string
	Args    []string
	// Env has NAME=VALUE entries to add to what the launcher gives a rank.
	Env []string
	// Dir is the working directory. The default is the caller's.
	Dir string
	// Path has directories in which to look for Program before the others.
	Path []string
}

// Total returns how many processes the commands have.
func Total(commands []Command) (total int, err error) {
	for _, c := range commands {
		if c.Count < 0 || c.Count > settings.MaxSize-total {
			return 0, fmt.Errorf("%d processes of %s are too few or too many", c.Count, c.Program)
		}
		total += c.Count
	}
	if total == 0 {
		return 0, errors.New("no process was asked for")
	}
	return total, nil
}

// Resolve makes the programs and directories absolute, as the calling process sees them.
func Resolve(commands []Command) (resolved []Command, err error) {
	resolved = slices.Clone(commands)
	for i := range resolved {
		c := &resolved[i]
		if c.Dir, err = filepath.Abs(c.Dir); err != nil {
			return nil, err
		}
		if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is not a directory", c.Dir)
		}
		if c.Program, err = c.find(); err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

// find looks in Path, then for a bare name in PATH, then in Dir, and then in the caller's directory.
func (c *Command) find() (string, error) {
	var dirs []string
	if !strings.Contains(c.Program, "/") {
		dirs = filepath.SplitList(os.Getenv("PATH"))
	}
	for _, dir := range slices.Concat(c.Path, dirs, []string{c.Dir, "."}) {
		path := c.Program
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if path, err := filepath.Abs(path); err == nil {
			if _, err := exec.LookPath(path); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("cannot run %q: no such program", c.Program)
}
