package release

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/muster-ft/muster"
	root   = ".."
)

// run returns a command's standard output. env adds to the test's environment.
func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(args, " "), err, stdout, &stderr)
	}
	return string(stdout)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// source is a package as the go command lists it.
type source struct {
	ImportPath, Name, Dir string
	GoFiles, Deps         []string
	ImportMap             map[string]string

	files []*ast.File
	types *types.Package
}

// local gives a path within the module, and reports false for one outside it.
func local(path string) (string, bool) { return strings.CutPrefix(path, module+"/") }

// within reports whether path is one of the directories, or lies beneath one.
func within(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") })
}

// list returns the packages that match and all that they import, each after its imports.
func list(t *testing.T, platform string, patterns ...string) (sources []*source) {
	t.Helper()
	// The test cache knows only of what this process opens, and must notice a new file.
	check(t, filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	}))
	system, arch, _ := strings.Cut(platform, "/")
	listing := run(t, root, []string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0"},
		append([]string{"go", "list", "-deps", "-json=ImportPath,Name,Dir,GoFiles,Deps,ImportMap"}, patterns...)...)
	for decoder := json.NewDecoder(strings.NewReader(listing)); decoder.More(); {
		sources = append(sources, new(source))
		check(t, decoder.Decode(sources[len(sources)-1]))
	}
	return sources
}

type importer func(path string) *types.Package

func (i importer) Import(path string) (*types.Package, error) {
	if found := i(path); found != nil {
		return found, nil
	}
	return nil, os.ErrNotExist
}

// load type-checks the module's packages for a platform. Of their dependencies it checks only the
// declarations, so it takes seconds where a compiler with a cold cache takes minutes.
func load(t *testing.T, platform string, patterns ...string) (own []*source) {
	t.Helper()
	_, arch, _ := strings.Cut(platform, "/")
	positions, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
	for _, s := range list(t, platform, patterns...) {
		if s.ImportPath == "unsafe" {
			continue
		}
		_, ours := local(s.ImportPath)
		mode := parser.SkipObjectResolution
		if ours {
			mode, own = mode|parser.ParseComments, append(own, s)
		}
		var files []*ast.File
		for _, name := range s.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(s.Dir, name), nil, mode)
			check(t, err)
			files = append(files, file)
		}
		config := types.Config{
			IgnoreFuncBodies: !ours,
			Sizes:            types.SizesFor("gc", arch),
			Error:            func(err error) { t.Errorf("%s: %v", platform, err) },
			Importer: importer(func(path string) *types.Package {
				if vendored, ok := s.ImportMap[path]; ok {
					path = vendored
				}
				return checked[path]
			}),
		}
		checked[s.ImportPath], _ = config.Check(s.ImportPath, positions, files, nil) // Error has had them all
		if ours {
			s.files, s.types = files, checked[s.ImportPath]
		}
	}
	return own
}
