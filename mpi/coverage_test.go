package mpi

import (
	"slices"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/source"
	"github.com/muster-ft/muster/mpi/internal/table"
)

func built(t *testing.T) map[string]bool {
	t.Helper()
	names, err := source.Built("front")
	if err != nil || !names["MPI_Send"] {
		t.Fatalf("found %d functions: %v", len(names), err)
	}
	return names
}

func TestEveryBuiltFunctionIsInAProgram(t *testing.T) {
	untested := built(t)
	for _, dir := range []string{"tests", "examples"} {
		used, err := source.Used(dir)
		if err != nil {
			t.Fatal(err)
		}
		for name := range used {
			delete(untested, name)
		}
	}
	for name := range untested {
		t.Errorf("no test calls %s", name)
	}
}

func TestEveryBuiltFunctionIsInTheTable(t *testing.T) {
	undeclared := slices.Concat(table.OpenMPI.Undeclared(), table.MPICH.Undeclared())
	for name := range built(t) {
		if !slices.ContainsFunc(table.Functions(), func(f table.Function) bool { return f.Name == name }) &&
			!slices.Contains(undeclared, table.Undeclared{Name: name}) {
			t.Errorf("%s has no MPI_ name, since the table lacks it", name)
		}
	}
}
