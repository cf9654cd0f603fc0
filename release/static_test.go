package release

import (
	"slices"
	"testing"
)

// Importing purego makes a program dynamically linked, even without cgo.
func TestOnlyADriverMakesAProgramDynamic(t *testing.T) {
	const purego = "github.com/ebitengine/purego"
	dynamic := func(patterns ...string) bool {
		return slices.ContainsFunc(list(t, "linux/amd64", patterns...), func(s *source) bool { return within(s.ImportPath, purego) })
	}
	for _, program := range [][]string{{"./ft", "./ft/resilient", "./ft/device"}, {"./cmd/muster"}} {
		if dynamic(program...) {
			t.Errorf("%v links purego", program)
		}
	}
	if !dynamic("-tags=device", "./cmd/muster") {
		t.Error("the tag device gives the command no driver")
	}
}
