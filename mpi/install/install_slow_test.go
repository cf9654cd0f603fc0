//go:build slow

package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// A user has a copy of the project outside the checkout, and first on the path an installation that has been moved.
type user struct {
	*testing.T
	dir, prefix string
}

func newUser(t *testing.T, folder string) user {
	t.Parallel()
	u := user{t, t.TempDir(), filepath.Join(t.TempDir(), folder)}
	if err := os.CopyFS(u.dir, os.DirFS("testdata/project")); err != nil {
		t.Fatal(err)
	}
	u.run(`cp -a "$BUILT" "$PREFIX"`)
	return u
}

func (u user) try(script string) (string, error) {
	cmd := exec.CommandContext(u.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = u.dir, []string{
		"PATH=" + u.prefix + "/bin:" + os.Getenv("PATH"), "PREFIX=" + u.prefix, "BUILT=" + mpitest.Prefix(u.T), "MPIEXEC_TIMEOUT=60",
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (u user) run(script string) string {
	u.Helper()
	out, err := u.try(script)
	if err != nil {
		u.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// wantSums runs a script that starts jobs of three ranks.
func (u user) wantSums(jobs int, script string) {
	u.Helper()
	if out := u.run(script); len(regexp.MustCompile(`(?s)add up to 3 on .*?Muster`).FindAllString(out, -1)) != jobs {
		u.Errorf("%s: want %d sums from Muster, got:\n%s", script, jobs, out)
	}
}

func TestSlowCMakeFindsAMovedInstallation(t *testing.T) {
	u := newUser(t, "our mpi")
	if out := u.run("cmake -B build ."); strings.Count(out, ": "+u.prefix+"/lib/libmpi") != 3 {
		t.Fatalf("CMake did not find ours for each language:\n%s", out)
	}
	u.wantSums(3, "cmake --build build && ctest --test-dir build --verbose")
}

func TestSlowTheWrappers(t *testing.T) {
	u := newUser(t, "our mpi, moved")
	u.wantSums(3, `mpicc -Werror -c sum.c && mpicc sum.o -o c && mpirun -np 3 c
		ln -s "$PREFIX/bin/mpic++" . && ./mpic++ -x c++ sum.c -o cxx && mpiexec -n 3 ./cxx
		eval "$(mpicc -show sum.c -o 'shown $1')" && mpiexec -n 3 './shown $1'`)
	for script, want := range map[string]string{
		"mpicc -v":                             "version",
		"mpicc --showme:compile":               `-I"` + u.prefix + `/include"` + "\n",
		"mpicc -showme:libs":                   "mpi\n",
		"OMPI_CXX='ccache g++' mpicxx -show":   "ccache g++ -I",
		"mpicc -cc=clang -compile-info":        `clang -I"` + u.prefix + `/include"` + "\n",
		"mpif90 -fc=flang -showme:command":     "flang\n",
		"mpicc -showme:nothing || [ $? = 2 ]":  "there is no -showme:nothing",
		"./c # alone, by the RUNPATH it holds": "add up to 0",
	} {
		if got := u.run(script); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestSlowPkgConfig(t *testing.T) {
	newUser(t, "moved").wantSums(3, `export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
	gfortran sum.f90 $(pkg-config --cflags --libs mpi-fort)
	mpiexec -n 3 a.out
	for name in muster mpich; do
		cc sum.c $(pkg-config --cflags --libs $name) && mpiexec -n 3 a.out || exit
	done`)
}

// Open MPI's own Fortran library cannot do all of MPI on top of ours, so an RPATH must not lead to that either.
func TestSlowAPathInTheProgramDoesNotLeadToAnotherFortranLibrary(t *testing.T) {
	u := newUser(t, "moved")
	u.wantSums(2, `mkdir other && cc -shared -x c /dev/null -o other/libmpi_mpifh.so.40
		mpifort -c sum.f90
		gfortran sum.o -L$PREFIX/lib -lmpi_usempif08 -lmpi_mpifh -lmpi '-Wl,--disable-new-dtags,-rpath,$ORIGIN/other' -o fortran
		mpiexec -n 3 ./fortran
		cp other/libmpi_mpifh.so.40 other/libmpi.so.40 && mpiexec -n 3 ./fortran`)
}

func TestSlowAProgramWithAPathToAnotherMPISpawnsItself(t *testing.T) {
	u := newUser(t, "moved")
	u.run(`mkdir other && cc -shared -x c /dev/null -o other/libmpi.so.40
		cc twin.c -I$PREFIX/include -L$PREFIX/lib -lmpi '-Wl,--disable-new-dtags,-rpath,$ORIGIN/other' -o twin
		mpiexec -n 1 ./twin`)
}

// The other MPI here has the right name, and no function.
func TestSlowAPathInTheProgramDoesNotLeadToAnotherMPI(t *testing.T) {
	u := newUser(t, "moved")
	u.wantSums(3, `mkdir other && cc -shared -x c /dev/null -o other/libmpi.so.40
		link() { cc sum.c -I$PREFIX/include -L$PREFIX/lib -lmpi '-Wl,-rpath,$ORIGIN/other' "$@"; }
		link -Wl,--enable-new-dtags -o runpath && mpiexec -n 3 ./runpath
		link -Wl,--disable-new-dtags -o rpath && mpiexec -n 3 ./rpath && mpiexec -n 3 env A=1 ./rpath`)
	if out, err := u.try(`rm -r $PREFIX/lib && mpiexec -n 3 ./rpath`); err == nil || !strings.Contains(out, "without its C library") {
		t.Errorf("with no library, got %v and %q", err, out)
	}
}
