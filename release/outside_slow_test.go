//go:build slow

package release

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const (
	version = "v0.0.1-test"
	steps   = "-steps=4000" // a quarter of the usual
)

// Without -trimpath, the build cache of the other tests serves these too.
var warmCache = []string{"GOFLAGS=-trimpath=false -buildvcs=false", "CGO_ENABLED=0"}

func TestSlowMainJobOutsideTheCheckout(t *testing.T) {
	out, name := t.TempDir(), "muster-"+version+"-linux-"+runtime.GOARCH
	run(t, root, warmCache, "release/build.sh", "-o", out, version, "linux/"+runtime.GOARCH)
	run(t, out, nil, "sha256sum", "--check", "--strict", "SHA256SUMS")
	run(t, out, nil, "tar", "-xzf", name+".tar.gz")
	unpacked := filepath.Join(out, name)
	muster := filepath.Join(unpacked, "muster")
	if got := run(t, out, nil, muster, "version"); !strings.HasPrefix(got, "muster "+version+" ") {
		t.Errorf("the version is %q", got)
	}
	mustBeStatic(t, muster)
	want := run(t, out, nil, muster, "run", "-n", "2", filepath.Join(unpacked, "examples", "heat"), steps)

	t.Run("archive", func(t *testing.T) { loseARank(t, muster, unpacked, "./examples/heat", want) })
	if runtime.GOARCH == "amd64" {
		t.Run("C library", func(t *testing.T) {
			source, err := filepath.Abs(filepath.Join(root, "mpi/install/testdata/project/sum.c"))
			check(t, err)
			run(t, out, nil, filepath.Join(unpacked, "bin/mpicc"), "-o", "sum", source)
			if got := run(t, out, nil, filepath.Join(unpacked, "bin/mpiexec"), "-n", "3", "--timeout", "60s", "./sum"); !strings.Contains(got, "add up to 3") {
				t.Errorf("a C program printed %q", got)
			}
		})
	}
	t.Run("new module", func(t *testing.T) {
		dir := newModule(t)
		if linked := run(t, dir, nil, "go", "version", "-m", "heat"); strings.Contains(linked, "go.etcd.io/etcd/server") ||
			!regexp.MustCompile(`dep\s+`+module+`\s+`+version).MatchString(linked) {
			t.Errorf("want Muster %s and no etcd server in\n%s", version, linked)
		}
		mustBeStatic(t, filepath.Join(dir, "heat"))
		loseARank(t, muster, dir, "./heat", want)
	})
}

func mustBeStatic(t *testing.T, program string) {
	t.Helper()
	file, err := elf.Open(program)
	check(t, err)
	defer func() { check(t, file.Close()) }()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Errorf("%s is dynamically linked", program)
	}
}

// loseARank runs the README's job with no Go on the path. It kills early, so that no machine finishes first.
func loseARank(t *testing.T, muster, dir, heat, want string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), muster, "run", "-n", "4", "--kill", "2@20ms", "--timeout", "60s", heat, steps)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + t.TempDir()}
	output, err := cmd.CombinedOutput()
	if got := string(output); err != nil || !strings.HasPrefix(want, "checksum ") || !strings.Contains(got, want) ||
		!strings.Contains(got, "on 3 ranks") {
		t.Fatalf("want %q from three survivors, got %v:\n%s", want, err, got)
	}
	_, err = os.Stat(filepath.Join(dir, "heat.png"))
	check(t, err)
}

// newModule builds a copy of heat in a module that fetches Muster from a git repository of the working tree.
func newModule(t *testing.T) string {
	checkout, err := filepath.Abs(root)
	check(t, err)
	repository, dir, cache := t.TempDir(), t.TempDir(), t.TempDir()
	git := []string{"GIT_DIR=" + repository, "GIT_CONFIG_GLOBAL=" + os.DevNull}
	run(t, repository, git, "git", "init", "--quiet", "--bare")
	run(t, checkout, git, "git", "--work-tree=.", "add", "--all")
	run(t, checkout, git, "git", "--work-tree=.", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--quiet", "--message=test")
	run(t, repository, git, "git", "tag", version)

	// Muster is fetched into a module cache that the test throws away, and built from there. The other
	// modules come from the usual cache, where they are compiled already.
	run(t, dir, nil, "go", "mod", "init", "example.com/heat")
	run(t, dir, []string{
		"GOMODCACHE=" + cache, "GOFLAGS=-modcacherw", "GOPROXY=direct", "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "mod", "download", module+"@"+version)
	run(t, dir, nil, "go", "mod", "edit", "-require="+module+"@"+version, "-replace="+module+"="+filepath.Join(cache, module+"@"+version))
	sources, err := filepath.Glob(filepath.Join(checkout, "examples", "heat", "*.go"))
	check(t, err)
	for _, path := range sources {
		if !strings.HasSuffix(path, "_test.go") {
			run(t, dir, nil, "cp", path, ".")
		}
	}
	run(t, dir, []string{"GOPROXY=off", "GOSUMDB=off", "CGO_ENABLED=0"}, "go", "build", "-mod=mod", "-ldflags=-s", "-o", "heat", ".")
	return dir
}
