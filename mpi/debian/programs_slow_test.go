//go:build slow

package debian

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
)

const (
	systemLibraries = "/usr/lib/x86_64-linux-gnu"
	scalapackInputs = "/usr/share/scalapack"
)

func TestSlowHPCC(t *testing.T) {
	onEachTransport(t, func(s site) {
		s.copyEdited("/usr/share/doc/hpcc/examples/_hpccinf.txt", "hpccinf.txt", map[string]string{"Ns": "240", "NBs": "30"})
		s.run(4, "hpcc")
		wantCount(s.T, read(s.T, s.dir, "hpccoutf.txt"), `(?m)^(Success=1|CommWorldProcs=4|MPIRandomAccess_Errors=0)$`, 3)
	})
}

func TestSlowScaLAPACK(t *testing.T) {
	onEachTransport(t, func(s site) {
		for _, tester := range []struct {
			program, input string
			values         map[string]string
		}{
			{"xdlu", "LU.dat", map[string]string{"values of M": "17", "number of NB's": "1", "Number of NBRHS's": "1"}},
			{"xdllt", "LLT.dat", map[string]string{"number of NB's": "1", "number of NBRHS's": "1"}},
			{"xdqr", "QR.dat", map[string]string{"values of M": "13", "number of blocking sizes": "2"}},
		} {
			tester.values["number of problems sizes"], tester.values["values of N"] = "1", "17"
			s.copyEdited(filepath.Join(scalapackInputs, tester.input), tester.input, tester.values)
			printed := s.run(4, filepath.Join(systemLibraries, "scalapack/mpich-tests", tester.program))
			wantCount(s.T, printed, ` [1-9]\d+ tests completed and passed residual checks.\s+0 tests completed and failed .*\s+0 tests skipped`, 1)
		}
	})
}

func TestSlowBLACS(t *testing.T) {
	onEachTransport(t, func(s site) {
		for name, values := range map[string]map[string]string{
			"bt.dat":   {"Number of precisions": "2", "Values for precision": "'I' 'Z'", "Run AUX?": "'F'"}, // AUX ends in an abort
			"sdrv.dat": nil,
			"bsbr.dat": {"Number of grids": "1"},
			"comb.dat": {"Number of grids": "1"},
		} {
			s.copyEdited(filepath.Join(scalapackInputs, "BLACS", name), name, values)
		}
		for _, tester := range []string{"mpich-tests/xCbtest", "openmpi-tests/xFbtest"} {
			printed := s.run(4, filepath.Join(systemLibraries, "scalapack", tester))
			wantCount(s.T, printed, `(?m)TESTS: +(PASSED ALL +\d+ TESTS\.|.* [1-9]\d* PASSED,.* 0 FAILED\.)$`, 10)
		}
	})
}

func TestSlowNetPIPE(t *testing.T) {
	onEachTransport(t, func(s site) {
		for _, program := range []string{"NPmpich2", "NPopenmpi"} {
			printed := s.run(2, program, "-i", "-n", "5", "-u", "4194304")
			wantCount(s.T, printed, `Integrity check passed`, 40)
			wantCount(s.T, printed, `(?i)fail`, 0)
		}
	})
}

func TestSlowMpi4py(t *testing.T) {
	onEachTransport(t, func(s site) {
		// With frequent collections, the Go runtime has every occasion to send a signal.
		printed := s.run(3, "-x", "GOGC=1", "/usr/bin/python3", "-m", "mpi4py", testdata(s.T, "messages.py"))
		wantCount(s.T, printed, `has the right answers`, 3)
	})
}

func TestSlowThePythonProgramIsTidy(t *testing.T) {
	t.Parallel()
	output(t, exec.CommandContext(t.Context(), "flake8", "testdata"))
	output(t, exec.CommandContext(t.Context(), "mypy", "--strict", "--cache-dir", os.DevNull, "testdata"))
}

func TestSlowYorick(t *testing.T) {
	onEachTransport(t, func(s site) {
		wantCount(s.T, s.run(4, "mpy.mpich2", "-batch", testdata(s.T, "squares.i")), `add up to 14\n`, 1)
	})
}

// Programs are often linked to these whether or not they use them, and each imports private names of its MPI.
func TestSlowTheLibrariesOfOtherLanguagesLoad(t *testing.T) {
	t.Parallel()
	ours := filepath.Join(mpitest.Prefix(t), "lib")
	for _, library := range []string{
		"libmpi_cxx.so.40", "libmpi_mpifh.so.40", "libmpi_usempif08.so.40", "libmpichcxx.so.12", "libmpichfort.so.12",
	} {
		ldd := exec.CommandContext(t.Context(), "ldd", "-r", filepath.Join(systemLibraries, library))
		ldd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+ours)
		printed := output(t, ldd)
		wantCount(t, printed, `=> `+ours+`/libmpi(ch)?\.so`, 1)
		wantCount(t, printed, `undefined symbol`, 0)
	}
}

func TestSlowProgramsFromTheOtherCompilerWrappers(t *testing.T) {
	t.Parallel()
	for _, wrapper := range []string{"mpicxx.openmpi", "mpicxx.mpich"} {
		t.Run(wrapper, func(t *testing.T) {
			t.Parallel()
			s := site{t, t.TempDir(), "shm"}
			output(t, exec.CommandContext(t.Context(), wrapper, "-O0", "-o", filepath.Join(s.dir, "program"), testdata(t, "bindings.cc")))
			wantCount(t, s.run(3, "./program"), `has the right answers`, 3)
		})
	}
}

// A shell keeps this program's RPATH from mpiexec, so Open MPI's Fortran library runs on top of our C library.
func TestSlowOpenMPIsOwnFortranLibrary(t *testing.T) {
	t.Parallel()
	s := site{t, t.TempDir(), "shm"}
	check(t, os.Symlink(filepath.Join(systemLibraries, "libmpi_mpifh.so.40"), filepath.Join(s.dir, "libmpi_mpifh.so.40")))
	output(t, exec.CommandContext(t.Context(), "mpifort.openmpi", "-Wl,--disable-new-dtags,-rpath,"+s.dir, "-o", filepath.Join(s.dir, "program"),
		testdata(t, "bindings.f90")))
	wantCount(t, s.run(3, "sh", "-c", "exec ./program"), `has the right answers`, 3)
}

// The job has a network with only loopback, since those libraries listen on every interface.
func TestSlowAProgramThatAScriptLeadsToAnotherMPIFails(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"NPopenmpi", "NPmpich2"} {
		const script = `ip link set lo up && LD_LIBRARY_PATH=$0:$LD_LIBRARY_PATH exec "$@"`
		job := mpitest.Mpiexec(t, "-n", "1", "-wdir", t.TempDir(), "unshare", "--net", "sh", "-c", script, systemLibraries, program)
		if printed, err := job.CombinedOutput(); err == nil || !strings.Contains(string(printed), "another-MPI-than-Muster") {
			t.Errorf("%s: got %v and:\n%s", program, err, printed)
		}
	}
}
