package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// program is either an executable's path, or something for the go command to build.
type program struct {
	name   string // as the user gave it
	path   string
	target string
	dir    string // where to build target; empty for the working directory
	folder string // among the built programs, for this one
}

func findProgram(name string) (program, error) {
	p := program{name: name}
	if path, err := exec.LookPath(name); err == nil && !strings.HasSuffix(name, ".go") {
		p.path = path
		return p, nil
	}
	absolute, err := filepath.Abs(name)
	if err != nil {
		return p, err
	}
	info, err := os.Stat(name)
	switch {
	case err == nil && info.IsDir():
		// Building from inside finds the package's own module, wherever we were started.
		p.target, p.dir = ".", name
	case err == nil && strings.HasSuffix(name, ".go"):
		p.target = absolute
	case err == nil:
		if p.path, err = exec.LookPath(absolute); err != nil {
			return p, fmt.Errorf("cannot run %s: it is not executable", name)
		}
	case isImportPath(name):
		p.target = name
	case errors.Is(err, os.ErrNotExist):
		return p, fmt.Errorf("cannot run %s: no such program or Go package", name)
	default:
		return p, fmt.Errorf("cannot run %s: %w", name, errors.Unwrap(err))
	}
	return p, nil
}

// isImportPath reports whether name begins with a domain, as example.com/solver does.
func isImportPath(name string) bool {
	first, _, nested := strings.Cut(name, "/")
	return nested && strings.Index(first, ".") > 0 && !strings.HasPrefix(name, "-") && !strings.HasSuffix(name, ".go")
}

// executable builds the program if it must, in the janitor's care.
func (p program) executable(ctx context.Context, j *janitor) (string, error) {
	if p.path != "" {
		return p.path, nil
	}
	absolute, err := filepath.Abs(p.name)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(j.dir, "bin", p.folder, strings.TrimSuffix(filepath.Base(absolute), ".go"))
	args := []string{"build", "-buildvcs=false", "-o", binary}
	if !strings.Contains(os.Getenv("GOFLAGS"), "ldflags") {
		args = append(args, "-ldflags=-w") // debug information takes longer to link than all the rest
	}
	build := exec.CommandContext(ctx, "go", append(args, p.target)...)
	build.Dir = p.dir
	build.Env = append(build.Environ(), j.mark, "GOTMPDIR="+j.dir)
	build.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	build.Cancel = func() error { return syscall.Kill(-build.Process.Pid, syscall.SIGKILL) }
	if output, err := build.CombinedOutput(); err != nil {
		if output = bytes.TrimSpace(output); len(output) > 0 {
			return "", fmt.Errorf("cannot build %s: %s", p.name, output)
		}
		return "", fmt.Errorf("cannot build %s: %w", p.name, err)
	}
	if info, err := os.Stat(binary); err == nil && info.Mode()&0o100 == 0 {
		return "", fmt.Errorf("cannot run %s: it is not a main package", p.name)
	}
	return binary, nil
}
