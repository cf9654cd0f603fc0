//go:build slow

package debian

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Debian's h5py loads the parallel library under mpiexec, and the serial one otherwise.
func TestSlowSerialHDF5ReadsWhatParallelHDF5Wrote(t *testing.T) {
	onEachTransport(t, func(s site) {
		program, file := testdata(s.T, "arrays.py"), filepath.Join(s.dir, "arrays.h5")
		s.run(3, "/usr/bin/python3", "-m", "mpi4py", program, "write", file)
		printed := output(s.T, exec.CommandContext(s.Context(), "/usr/bin/python3", program, "check", file))
		wantCount(s.T, printed, `4 arrays of 3 ranks are equal`, 1)
	})
}
