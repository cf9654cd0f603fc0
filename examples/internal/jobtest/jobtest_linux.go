// Package jobtest runs the example under test as real processes under `muster run`.
package jobtest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const defaultTimeout = 2 * time.Minute

// Transports are those that every machine has.
var Transports = []string{"shm", "tcp"}

const launcherPackage = "github.com/muster-ft/muster/cmd/muster"

// programs maps packages to their executables.
var programs = map[string]string{}

// Main is the body of TestMain. It builds the launcher and the given packages.
func Main(m *testing.M, packages ...string) error {
	dir, err := os.MkdirTemp("", "muster-example-")
	if err != nil {
		return err
	}
	for i, pkg := range append(packages, launcherPackage) {
		programs[pkg] = filepath.Join(dir, fmt.Sprint("program", i))
		if err := Build(programs[pkg], pkg); err != nil {
			_ = os.RemoveAll(dir)
			return err
		}
	}
	m.Run()
	return os.RemoveAll(dir)
}

// Build makes an executable. The arguments are those of `go build`.
func Build(executable string, args ...string) error {
	// Leaving out the debugging tables halves the time to link.
	build := exec.Command("go", append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", executable}, args...)...)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}

// BuildWith builds the example with other texts for some of its files.
func BuildWith(t *testing.T, files map[string]string) (executable string) {
	t.Helper()
	dir, paths := t.TempDir(), map[string]string{}
	var err error
	for name, text := range files {
		paths[name] = filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(paths[name], []byte(text), 0o600))
	}
	replacements, _ := json.Marshal(map[string]map[string]string{"Replace": paths}) // strings always encode
	overlay, executable := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "program")
	if err := errors.Join(err, os.WriteFile(overlay, replacements, 0o600), Build(executable, "-overlay", overlay, ".")); err != nil {
		t.Fatal(err)
	}
	return executable
}

// A Stream is one of the example's outputs.
type Stream int

// The values are the descriptors.
const (
	Stdout Stream = 1
	Stderr Stream = 2
)

// A Spec describes a job.
type Spec struct {
	Program   string        // a package that Main built, by default ".", or else an executable
	Timeout   time.Duration // by default two minutes
	Ranks     int
	Transport string   // empty for the default
	Flags     []string // for the launcher
	Args      []string // for the example
	// Watch sends this stream of every rank through a pipe of one page that only Await and Wait drain.
	// A job with more than that left to print cannot end, so a Kill is certain to land mid-run.
	Watch Stream
}

// A Result is what a job printed and how the launcher exited.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// A Job is a running Spec.
type Job struct {
	t       *testing.T
	dir     string
	cmd     *exec.Cmd
	exited  chan struct{}
	printed map[Stream]*bytes.Buffer // through the launcher
	watch   Stream
	pipe    *bufio.Reader
	watched strings.Builder
}

// Start launches the job and ends it, if need be, with the test.
func Start(t *testing.T, spec Spec) *Job {
	t.Helper()
	j := &Job{t: t, dir: t.TempDir(), exited: make(chan struct{}), watch: spec.Watch,
		printed: map[Stream]*bytes.Buffer{Stdout: {}, Stderr: {}}}
	args := slices.Concat([]string{"run", "-n", strconv.Itoa(spec.Ranks)}, spec.Flags)
	if spec.Transport != "" {
		args = append(args, "--transport", spec.Transport)
	}
	timeout, closePipe := cmp.Or(spec.Timeout, defaultTimeout), func() {}
	if spec.Watch != 0 {
		closePipe = j.openPipe(timeout)
		wrapper := fmt.Sprintf(`echo $$ >"$0/$MUSTER_RANK.pid" && exec "$@" %d>"$0/pipe"`, spec.Watch)
		args = append(args, "/bin/sh", "-c", wrapper, j.dir)
	}

	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	program := cmp.Or(programs[cmp.Or(spec.Program, ".")], spec.Program)
	j.cmd = exec.CommandContext(ctx, programs[launcherPackage], slices.Concat(args, []string{program}, spec.Args)...)
	j.cmd.Stdout, j.cmd.Stderr = j.printed[Stdout], j.printed[Stderr]
	j.cmd.WaitDelay = 5 * time.Second
	j.check(j.cmd.Start())
	go func() {
		_ = j.cmd.Wait() // Wait reports the exit code
		cancel()
		closePipe()
		close(j.exited)
	}()
	t.Cleanup(func() { <-j.exited })
	return j
}

// openPipe holds a writing end open, until it is told to close it, so that the reader sees no end
// of file before the ranks have started.
func (j *Job) openPipe(timeout time.Duration) (closeWriter func()) {
	path := filepath.Join(j.dir, "pipe")
	j.check(unix.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	j.check(err)
	j.t.Cleanup(func() { _ = reader.Close() })
	j.check(reader.SetReadDeadline(time.Now().Add(timeout)))
	writer, err := os.OpenFile(path, os.O_WRONLY, 0)
	j.check(err)
	_, err = unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	j.check(err)
	j.pipe = bufio.NewReaderSize(reader, 16) // the least, because reading ahead lets the job run ahead
	return func() { _ = writer.Close() }
}

// Await reads the watched stream up to the next line that contains text, and returns that line.
func (j *Job) Await(text string) string {
	j.t.Helper()
	for {
		line, err := j.pipe.ReadString('\n')
		j.watched.WriteString(line)
		if err != nil {
			j.t.Fatalf("no line with %q (%v) from the job: %+v", text, err, j.Wait())
		}
		if strings.Contains(line, text) {
			return line
		}
	}
}

// LauncherPID returns the process id of `muster run`.
func (j *Job) LauncherPID() int { return j.cmd.Process.Pid }

// Kill is Signal with SIGKILL.
func (j *Job) Kill(ranks ...int) {
	j.t.Helper()
	j.Signal(syscall.SIGKILL, ranks...)
}

// Signal reaches processes of a watched job that has formed, by the numbers that the launcher gave
// them: the ranks, and then the spares in the order of their starting.
func (j *Job) Signal(signal syscall.Signal, ranks ...int) {
	j.t.Helper()
	for _, rank := range ranks {
		pid, err := j.pid(rank)
		j.check(err)
		j.check(syscall.Kill(pid, signal))
	}
}

func (j *Job) pid(number int) (int, error) {
	text, err := os.ReadFile(filepath.Join(j.dir, strconv.Itoa(number)+".pid"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// Wait lets the job finish.
func (j *Job) Wait() Result {
	j.t.Helper()
	if j.pipe != nil {
		if _, err := io.Copy(&j.watched, j.pipe); err != nil {
			j.t.Errorf("reading the job's output: %v", err)
		}
	}
	<-j.exited
	if j.pipe != nil {
		j.printed[j.watch].WriteString(j.watched.String())
	}
	result := Result{j.printed[Stdout].String(), j.printed[Stderr].String(), j.cmd.ProcessState.ExitCode()}
	if result.ExitCode < 0 {
		j.t.Fatalf("the launcher hung or crashed (%v): %+v", j.cmd.ProcessState, result)
	}
	return result
}

// MustSucceed is Wait for a job that has to exit 0.
func (j *Job) MustSucceed() Result {
	j.t.Helper()
	result := j.Wait()
	if result.ExitCode != 0 {
		j.t.Fatalf("exit code %d:\n%s", result.ExitCode, result.Stderr)
	}
	return result
}

func (j *Job) check(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}
