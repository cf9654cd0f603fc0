//go:build slow

package debian

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestSlowOpenCoarrays(t *testing.T) {
	t.Parallel()
	for library, transport := range map[string]string{"caf_openmpi": "shm", "caf_mpich": "tcp"} {
		t.Run(library, func(t *testing.T) {
			t.Parallel()
			s := site{t, t.TempDir(), transport}
			output(t, exec.CommandContext(t.Context(), "gfortran", "-fcoarray=lib", "-o", filepath.Join(s.dir, "program"),
				testdata(t, "coarrays.f90"), "-l:lib"+library+".so.3"))
			wantCount(t, s.run(4, "./program"), `has the right answers`, 4)
		})
	}
}
