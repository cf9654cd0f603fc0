package release

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers run from the top. A package imports none in a layer above its own, even indirectly.
// An entry stands for the folders beneath it too, unless they have their own.
var layers = [][]string{
	{"cmd", "bench", "deploy", "examples", "integration", "release", "internal/testing"},
	{"internal/tool"},
	{"chaos", "ft/resilient", "ft/ftprom"},
	{"ft"},
	{"internal/mpi"},
	{"internal/mpi/node"},
	{"internal/mpi/comm"},
	{"internal/mpi/osc"},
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
	for _, path := range slices.Concat(slices.Concat(layers...), serverUsers) {
		if !slices.ContainsFunc(seen, func(p string) bool { return within(p, path) }) {
			t.Errorf("the rules name %s, which holds no package", path)
		}
	}
}

func TestImportRulesRefuse(t *testing.T) {
	for _, bad := range [][2]string{
		{"ft", "go.etcd.io/etcd/server/v3/embed"},
		{"examples/heat", "go.etcd.io/etcd/server/v3/embed"},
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

func TestInternalHoldsFewGroups(t *testing.T) {
	groups, err := os.ReadDir(filepath.Join(root, "internal"))
	check(t, err)
	if len(groups) > 10 {
		t.Errorf("internal has %d entries; put new packages in one of its groups", len(groups))
	}
}
