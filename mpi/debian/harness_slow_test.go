//go:build slow

package debian

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// variables have each rank log that it has joined, and keep BLAS to one thread.
var variables = []string{"MUSTER_LOG=info", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(text)
}

func testdata(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	check(t, err)
	return path
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v (packages.txt lists what these tests need)\n%s", cmd, err, out)
	}
	return string(out)
}

func wantCount(t *testing.T, text, pattern string, want int) {
	t.Helper()
	if got := len(regexp.MustCompile(pattern).FindAllString(text, -1)); got != want {
		t.Fatalf("%d matches of %q, want %d, in:\n%s", got, pattern, want, text)
	}
}

// wantMuster proves that the ranks ran on our library, as one job. No other MPI prints this line.
func wantMuster(t *testing.T, printed string, ranks int) {
	t.Helper()
	wantCount(t, printed, fmt.Sprintf(`joined.*"size": %d,`, ranks), ranks)
}

// A site is a working directory, and a transport for the jobs that run there.
type site struct {
	*testing.T
	dir, transport string
}

// onEachTransport runs a test beside the others, since these programs spend much of their time starting or waiting.
func onEachTransport(t *testing.T, test func(site)) {
	t.Parallel()
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			test(site{t, t.TempDir(), transport})
		})
	}
}

func (s site) write(name string, lines ...string) {
	check(s.T, os.WriteFile(filepath.Join(s.dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

// copyEdited copies a package's input file, with other first words on the lines that have certain labels.
func (s site) copyEdited(from, to string, values map[string]string) {
	text := read(s.T, from)
	for label, value := range values {
		pattern := `(?m)^[^#\n]*[ \t]` + regexp.QuoteMeta(label) + `\s*$`
		if !regexp.MustCompile(pattern).MatchString(text) {
			s.Fatalf("%s has no line for %q", from, label)
		}
		text = regexp.MustCompile(pattern).ReplaceAllLiteralString(text, value+" "+label)
	}
	s.write(to, text)
}

// run has every imported name bound at load, so that none can be missing.
func (s site) run(ranks int, command ...string) string {
	s.Helper()
	job := mpitest.Mpiexec(s.T, slices.Concat([]string{"-n", fmt.Sprint(ranks), "--transport", s.transport, "-x", "LD_BIND_NOW=1"}, command)...)
	job.Dir, job.Env = s.dir, append(os.Environ(), variables...)
	printed := output(s.T, job)
	wantMuster(s.T, printed, ranks)
	return printed
}
