//go:build slow

package mpi

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
	"github.com/muster-ft/muster/mpi/internal/table"
)

func TestSlowInitNamesARemedyThatWorksWhenStaticTLSIsUsedUp(t *testing.T) {
	t.Parallel()
	const source, copies = "testdata/static_tls.c", "500"
	library := filepath.Join(t.TempDir(), "greedy.so")
	if out, err := exec.CommandContext(t.Context(), "cc", "-DLIBRARY", "-shared", "-fPIC", "-o", library, source).CombinedOutput(); err != nil {
		t.Fatalf("cc: %v\n%s", err, out)
	}
	args := []string{"-n", "1", mpitest.Compile(t, table.OpenMPI, source), library, copies}
	out, err := mpitest.Mpiexec(t, args...).CombinedOutput()
	remedy := regexp.MustCompile(`GLIBC_TUNABLES=\S+`).Find(out)
	if err == nil || remedy == nil {
		t.Fatalf("got %v, and no remedy:\n%s", err, out)
	}
	again := mpitest.Mpiexec(t, args...)
	again.Env = append(os.Environ(), string(remedy))
	if out, err := again.CombinedOutput(); err != nil || !strings.Contains(string(out), "loaded "+copies) {
		t.Fatalf("with %s: %v\n%s", remedy, err, out)
	}
}
