package release

import (
	"slices"
	"strings"
	"testing"
)

// layers run from the top. A package imports none in a layer above its own, even indirectly.
var layers = [][]string{
	{"chaos", "ft/resilient"},
	{"ft"},
	{"internal/comm"},
	{"internal/osc"},
	{"internal/coll", "internal/agree", "revoke"},
	{"pml"},
	{"internal/mesh"},
	{"transport"},
}

// serverUsers may link the etcd server: the command, the launcher and the support of tests.
var serverUsers = []string{"cmd/muster", "internal/launch", "internal/etcdembed", "internal/ranktest"}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return within(path, layer...) })
}

// forbidden says why one of our packages may not depend on another package, or returns "".
func forbidden(from, dependency string) string {
	to, ours := local(dependency)
	switch {
	case within(dependency, "go.etcd.io/etcd/server") && !within(from, serverUsers...):
		return "only the command, the launcher and tests link the etcd server"
	case strings.HasPrefix(dependency, "go.etcd.io/") && layerOf(from) >= layerOf("internal/osc"):
		return "the messaging layers know nothing of etcd"
	case !ours:
		return ""
	case layerOf(to) >= 0 && layerOf(to) < layerOf(from):
		return "imports run downwards"
	case within(from, "detector") && layerOf(to) >= 0:
		return "the detector stands beside the layers"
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
		if !slices.Contains(seen, path) {
			t.Errorf("the rules name %s, which is not a package", path)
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
	} {
		if forbidden(bad[0], bad[1]) == "" {
			t.Errorf("%s may import %s", bad[0], bad[1])
		}
	}
}
