package release

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers run from the top. A package imports none in a layer above its own, even indirectly.
// An entry stands for the folders beneath it too, unless they have their own.
var layers = [][]string{
	{"cmd", "mpi", "bench", "deploy", "examples", "integration", "release", "internal/testing"},
	{"internal/tool"},
	{"chaos", "ft/resilient", "ft/grid", "ft/ftprom", "ft/device"},
	{"ft"},
	{"internal/mpi", "internal/checkpoint"},
	{"internal/mpi/node"},
	{"internal/mpi/comm"},
	{"internal/mpi/osc", "internal/mpi/fuse"},
	{"internal/mpi/coll", "internal/mpi/agree", "internal/mpi/service", "revoke"},
	{"pml"},
	{"internal/msg"},
	{"transport"},
	{"detector"},
	{"internal/job"},
	{"internal/msg/cost"},
	{"internal/host"},
	{"internal/base"},
}

// serverUsers may link the etcd server: the command, the launcher and the support of tests.
var serverUsers = []string{
	"cmd/muster", "internal/tool/launch", "internal/tool/etcdembed", "internal/testing/etcdtest", "internal/testing/ranktest",
}

// objectStoreUsers may link an object store's client. Other programs ask for it with a blank import.
var objectStoreUsers = []string{"cmd/muster", "examples/cg", "ft/resilient/s3"}

// layerOf gives the layer of the longest entry that holds path, or -1.
func layerOf(path string) int {
	found, longest := -1, ""
	for i, layer := range layers {
		for _, dir := range layer {
			if within(path, dir) && len(dir) > len(longest) {
				found, longest = i, dir
			}
		}
	}
	return found
}

// forbidden says why one of our packages may not depend on another package, or returns "".
func forbidden(from, dependency string) string {
	to, ours := local(dependency)
	messaging := layerOf(from) >= layerOf("internal/mpi/osc") && !within(from, "detector", "internal/job")
	switch {
	case within(dependency, "go.etcd.io/etcd/server") && !within(from, serverUsers...):
		return "only the command, the launcher and tests link the etcd server"
	case within(dependency, "github.com/minio") && !within(from, objectStoreUsers...):
		return "only the command, package s3 and the example of it link an object store's client"
	case strings.HasPrefix(dependency, "go.etcd.io/") && messaging:
		return "the messaging layers know nothing of etcd"
	case !ours:
		return ""
	case layerOf(from) < 0 || layerOf(to) < 0:
		return "every package belongs to a layer"
	case layerOf(to) < layerOf(from):
		return "imports run downwards"
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	var seen []string
	for _, s := range list(t, "linux/amd64", "./...") {
		from, ours := local(s.ImportPath)
		if !ours {
			continue
		}
		seen = append(seen, from)
		for _, dependency := range s.Deps {
			if reason := forbidden(from, dependency); reason != "" {
				t.Errorf("%s depends on %s, but %s", from, dependency, reason)
				break
			}
		}
	}
	for _, path := range slices.Concat(slices.Concat(layers...), serverUsers, objectStoreUsers) {
		if !slices.ContainsFunc(seen, func(p string) bool { return within(p, path) }) {
			t.Errorf("the rules name %s, which holds no package", path)
		}
	}
}

func TestImportRulesRefuse(t *testing.T) {
	for _, bad := range [][2]string{
		{"ft", "go.etcd.io/etcd/server/v3/embed"},
		{"examples/heat", "go.etcd.io/etcd/server/v3/embed"},
		{"ft", "github.com/minio/minio-go/v7"},
		{"ft/resilient", "github.com/minio/minio-go/v7"},
		{"pml", "go.etcd.io/etcd/client/v3"},
		{"transport/tcp", module + "/pml"},
		{"ft", module + "/ft/resilient"},
		{"detector", module + "/pml"},
		{"ft", module + "/internal/tool/launch"},
		{"internal/tool/launch", module + "/internal/testing/ranktest"},
		{"internal/base/wire", module + "/internal/host/sys"},
		{"internal/stray", module + "/internal/base/wire"},
	} {
		if forbidden(bad[0], bad[1]) == "" {
			t.Errorf("%s may import %s", bad[0], bad[1])
		}
	}
}

// misplaced lists the internal packages that only one package imports, and that do not lie beneath it.
// imports has what each package of the module imports, in its tests too. Test rigs stay together.
func misplaced(imports map[string][]string) (found []string) {
	importers := map[string][]string{}
	for from, paths := range imports {
		for _, to := range paths {
			if to != from && !slices.Contains(importers[to], from) {
				importers[to] = append(importers[to], from)
			}
		}
	}
	for path, by := range importers {
		internal := strings.Contains("/"+path+"/", "/internal/") && !within(path, "internal/testing")
		if internal && len(by) == 1 && !within(path, by[0]) {
			found = append(found, fmt.Sprintf("only %s imports %s", by[0], path))
		}
	}
	slices.Sort(found)
	return found
}

func TestWhatOnePackageUsesLiesBeneathIt(t *testing.T) {
	// The files are read directly, so that every platform and build tag counts.
	imports := map[string][]string{}
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "testdata"):
			return fs.SkipDir
		case err != nil || !strings.HasSuffix(name, ".go"):
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if to, ours := local(strings.Trim(spec.Path.Value, `"`)); ours {
				from := filepath.Dir(name)
				imports[from] = append(imports[from], to)
			}
		}
		return nil
	}))
	if !slices.Contains(imports["ft"], "pml") {
		t.Fatalf("the walk has missed something: ft imports %v", imports["ft"])
	}
	for _, text := range misplaced(imports) {
		t.Errorf("%s; move it beneath its importer", text)
	}
}

func TestAMisplacedPackageIsFound(t *testing.T) {
	got := misplaced(map[string][]string{
		"a": {"a", "a/internal/own", "internal/x/shared", "internal/x/stray", "internal/x/stray", "internal/testing/rig"},
		"b": {"a", "internal/x/shared"},
	})
	if want := []string{"only a imports internal/x/stray"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInternalHoldsFewGroups(t *testing.T) {
	groups, err := os.ReadDir(filepath.Join(root, "internal"))
	check(t, err)
	if len(groups) > 10 {
		t.Errorf("internal has %d entries; put new packages in one of its groups", len(groups))
	}
}
