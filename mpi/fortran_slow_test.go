//go:build slow

package mpi

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
)

func compile(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
}

func fortranSource(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("tests/fortran", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// runFortran builds a program in each binding with one MPI's wrappers, and counts the ranks that get to its end.
func runFortran(t *testing.T, mpicc, mpifort, source string, survivors int, flags ...string) {
	for _, binding := range []string{"MPIF_H", "MPI_MODULE", "MPI_F08"} {
		t.Run(source+"/"+filepath.Base(mpifort)+"/"+binding, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			compile(t, dir, mpicc, "-c", fortranSource(t, "attributes.c"))
			command := append([]string{mpifort, "-O0", "-ffree-line-length-none", "-D" + binding, fortranSource(t, source), "attributes.o"}, flags...)
			if binding == "MPIF_H" {
				command = append(command, "-fallow-argument-mismatch")
			}
			compile(t, dir, command...)
			printed := mpitest.Run(t, "-n", "3", "-wdir", dir, "-x", "LD_BIND_NOW=1", filepath.Join(dir, "a.out"))
			if strings.Count(printed, "has the right answers") != survivors {
				t.Errorf("want %d ranks to finish:\n%s", survivors, printed)
			}
		})
	}
}

func TestSlowFortran(t *testing.T) {
	bin := filepath.Join(mpitest.Prefix(t), "bin")
	compile(t, t.TempDir(), bin+"/mpif77", "-std=f2003", "-Wall", "-Werror", "-fsyntax-only", fortranSource(t, "fixed.f"))
	runFortran(t, bin+"/mpicc", bin+"/mpifort", "bindings.F90", 3)
	runFortran(t, bin+"/mpicc", bin+"/mpifort", "newer.F90", 2, "-O2")
	runFortran(t, "mpicc.openmpi", "mpifort.openmpi", "bindings.F90", 3)
	runFortran(t, "mpicc.mpich", "mpifort.mpich", "bindings.F90", 3, "-DMPICH")
}

func exports(t *testing.T, dir string, libraries ...string) map[string]bool {
	names := map[string]bool{}
	for _, library := range libraries {
		file, err := elf.Open(filepath.Join(dir, library))
		if err != nil {
			t.Fatal(err)
		}
		symbols, err := file.DynamicSymbols()
		if err != nil || file.Close() != nil {
			t.Fatalf("%s: %v", library, err)
		}
		for _, symbol := range symbols {
			if symbol.Section != elf.SHN_UNDEF {
				names[symbol.Name] = true
			}
		}
	}
	return names
}

// Ours hide Open MPI's, so they must have every name that a Fortran program can import from those.
func TestSlowOurFortranLibrariesHaveOpenMPIsNames(t *testing.T) {
	libraries := []string{"libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40"}
	ours := exports(t, filepath.Join(mpitest.Prefix(t), "lib"), append(libraries, "libmpi.so.40")...)
	private := regexp.MustCompile(`^P?MPIX?_[A-Z][a-z_]\w*_f(08)?$|_dummy$|_class$|ompi_buffer_detach_f08$`)
	for name := range exports(t, "/usr/lib/x86_64-linux-gnu", libraries...) {
		if !ours[name] && !private.MatchString(name) {
			t.Errorf("%s is missing", name)
		}
	}
}
