package clusters

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

const patience = time.Minute

// The executables.
var heat, muster string

// slow is set by the build tag.
var slow bool

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "muster-clusters-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	heat, muster = filepath.Join(dir, "heat"), filepath.Join(dir, "muster")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, "../../examples/heat", "../../cmd/muster")
	if slow {
		// A pod has no shared libraries. Otherwise this would only have etcd and gRPC compiled a second time.
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	} else {
		ranktest.MostlyWaiting()
	}
	if output, err := build.CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, output)
	}
	m.Run()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// process is a command that has only the variables that the test gave it, and ends with the test.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	output string // a file
	exited chan struct{}
}

func start(t *testing.T, variables []string, command ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	output := must(os.Create(filepath.Join(t.TempDir(), "output")))(t)
	p := &process{t, exec.CommandContext(ctx, command[0], command[1:]...), output.Name(), make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = slices.Concat(variables, []string{"PATH=" + os.Getenv("PATH")}), output, output
	check(t, p.cmd.Start())
	check(t, output.Close())
	go func() {
		_ = p.cmd.Wait() // wait reports the status
		cancel()
		close(p.exited)
	}()
	t.Cleanup(func() {
		if <-p.exited; t.Failed() {
			t.Logf("%s printed:\n%s", command, p.printed())
		}
	})
	return p
}

func (p *process) printed() string { return string(must(os.ReadFile(p.output))(p.t)) }

func (p *process) await(text string) {
	p.t.Helper()
	await(p.t, text, func() bool { return closed(p.exited) || strings.Contains(p.printed(), text) })
	p.expect(text)
}

// awaitVerdict returns once rank 0 has logged a failure. A rank that dies after its last vote costs no
// recovery unless the others hear of it in time, so a gate stays shut until then.
func (p *process) awaitVerdict() {
	p.t.Helper()
	verdict := regexp.MustCompile(`member failed.*"rank": 0,`)
	await(p.t, "a verdict", func() bool { return verdict.MatchString(p.printed()) })
}

func (p *process) expect(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.printed(), text) {
			p.t.Fatalf("%q was not printed", text)
		}
	}
}

// wait checks the exit status and the output, in which there is never a password.
func (p *process) wait(status int, texts ...string) {
	p.t.Helper()
	if <-p.exited; p.cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("%v, want status %d", p.cmd.ProcessState, status)
	}
	if p.expect(texts...); strings.Contains(p.printed(), "horse") {
		p.t.Error("a password was printed")
	}
}

func (p *process) kill() {
	check(p.t, p.cmd.Process.Kill())
	<-p.exited
}

// small is heat's command for a problem that takes no time.
func small(picture string) []string {
	return []string{heat, "-width", "61", "-height", "47", "-steps", "300", "-checkpoint", "100", "-out", picture}
}

// answer is what heat's own tests compute for the small problem.
const answer = "checksum e73c8010feeb70c1"

// gate is a picture's path that holds heat back from finishing until it is opened, so that a kill cannot come too late.
func gate(t *testing.T, path string) (open func()) {
	check(t, syscall.Mkfifo(path, 0o600))
	return func() {
		pipe := must(os.OpenFile(path, os.O_RDWR, 0))(t)
		t.Cleanup(func() { _ = pipe.Close() })
		go func() { _, _ = io.Copy(io.Discard, pipe) }()
	}
}

func newGate(t *testing.T) (path string, open func()) {
	path = filepath.Join(t.TempDir(), "picture")
	return path, gate(t, path)
}

// startRanks places each rank with the variables that torchrun sets.
func startRanks(t *testing.T, job string, size int, variables []string, picture string) (ranks []*process) {
	for rank := range size {
		place := []string{"TORCHELASTIC_RUN_ID=" + job, fmt.Sprint("RANK=", rank), fmt.Sprint("WORLD_SIZE=", size)}
		ranks = append(ranks, start(t, slices.Concat(variables, place, []string{"MUSTER_LOG=debug"}), small(picture)...))
	}
	return ranks
}

func finish(ranks ...*process) {
	ranks[0].t.Helper()
	for _, rank := range ranks {
		rank.wait(0)
	}
	ranks[0].expect(answer)
}
