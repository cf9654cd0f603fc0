// Package ranktest runs a test's body on the ranks of a real job: processes under the launcher, with
// their own etcd. Each rank is the test binary again, asked to run just that test, in which Run then
// calls the body. So a test, or each of its subtests, calls Run once, and what comes before the call
// happens in every rank too.
package ranktest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/tool/launch"
)

const (
	dirVariable  = "MUSTER_TEST_DIR"
	nameVariable = "MUSTER_TEST_NAME"
	seedVariable = "MUSTER_TEST_SEED"
)

// Spec describes a job.
type Spec struct {
	Ranks int
	// Spares and Respawns are the launcher's. A spare that is never needed passes.
	Spares, Respawns int
	// SparesAwait, if set, is a note that spares wait for before Init.
	SparesAwait string
	// Transport is "shm", "tcp", or empty for the default.
	Transport string
	// Lost are the ranks that the test kills or has fenced. Every other one must finish the body
	// and Close with no error and no leak.
	Lost []int
	// Env has NAME=VALUE entries for the ranks.
	Env      []string
	LeaseTTL time.Duration
	// Timeout bounds the job. The default is a minute.
	Timeout time.Duration
	// Cores is how many the host is taken to have, which decides the algorithms. Zero is the true number.
	Cores int
	// Fanout, unless it is zero, is that of the agreements' trees.
	Fanout int
	// Options is called in each rank, just before Init.
	Options func(rank int) []ft.Option
	// ExitCode is what the launcher must return.
	ExitCode int
}

// Result is what a job leaves behind.
type Result struct {
	// Output has all that the ranks and the launcher printed.
	Output string
	dir    string
}

// Note returns what a rank passed to Rank.Note, or "".
func (r Result) Note(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, name)) // a missing note is ""
	return string(text)
}

// InRank reports whether this process is a rank that Run has started.
func InRank() bool { return os.Getenv(dirVariable) != "" }

// Seed is the same in a test and its ranks. MUSTER_TEST_SEED sets it.
var Seed = func() uint64 {
	if seed, err := strconv.ParseUint(os.Getenv(seedVariable), 10, 64); err == nil {
		return seed
	}
	return uint64(rand.Uint32())
}()

// OnEachTransport is Run, once over shared memory and once over TCP.
func OnEachTransport(t *testing.T, spec Spec, body func(r *Rank)) {
	t.Helper()
	for _, spec.Transport = range []string{"shm", "tcp"} {
		t.Run(spec.Transport, func(t *testing.T) { Run(t, spec, body) })
	}
}

// Repeat runs n numbered subtests, each with random numbers of its own that its ranks draw too.
func Repeat(t *testing.T, n int, subtest func(t *testing.T, random *rand.Rand)) {
	first := 0
	if InRank() {
		// A rank has none of the test's flags, so its n may be too small.
		name := strings.TrimPrefix(os.Getenv(nameVariable), t.Name()+"/")
		first, _ = strconv.Atoi(strings.Split(name, "/")[0]) // the name is one that the loop below made
		n = first + 1
	}
	for i := first; i < n; i++ {
		t.Run(strconv.Itoa(i), func(t *testing.T) { subtest(t, rand.New(rand.NewPCG(Seed, uint64(i)))) })
	}
}

// Run runs body on every rank, and fails the test unless the job ends as spec says. It returns only
// in the test's own process.
func Run(t *testing.T, spec Spec, body func(r *Rank)) Result {
	t.Helper()
	spec.Timeout = cmp.Or(spec.Timeout, time.Minute)
	if InRank() {
		runRank(t, spec, body)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	var output bytes.Buffer
	dir := t.TempDir()
	cfg := launch.Config{
		Ranks: spec.Ranks, Spares: spec.Spares, Respawns: spec.Respawns, Program: self, LeaseTTL: spec.LeaseTTL,
		// A rank that is stuck prints its stacks just before the launcher gives up.
		Args:    []string{"-test.run=" + exactly(t.Name()), fmt.Sprint("-test.timeout=", spec.Timeout+5*time.Second)},
		Timeout: spec.Timeout + 10*time.Second,
		Env: slices.Concat(spec.Env, []string{
			dirVariable + "=" + dir, nameVariable + "=" + t.Name(), fmt.Sprint(seedVariable, "=", Seed),
			"GORACE=halt_on_error=1 atexit_sleep_ms=0",
		}),
		Stdout: &output, Stderr: &output, TagOutput: true,
	}
	if spec.Transport != "" {
		cfg.Transports = []string{spec.Transport}
	}
	code, err := launch.Run(t.Context(), cfg)
	// Some tests abort their job, and pass at every rank. Others expect a status whatever its reason.
	if errors.Is(err, launch.ErrAborted) && spec.ExitCode == 0 {
		code, err = 0, nil
	} else if code == spec.ExitCode && code != launch.ExitTimeout {
		err = nil
	}

	result := Result{Output: output.String(), dir: dir}
	var unfinished []int
	for rank := range spec.Ranks + spec.Spares + spec.Respawns {
		admitted := rank < spec.Ranks || result.Note(joinedNote(rank)) != ""
		// The launcher overlooks the status of a fenced rank, so each leaves a note of its own.
		if outcome := result.Note(outcomeNote(rank)); outcome == failed || admitted && outcome != passed && !slices.Contains(spec.Lost, rank) {
			unfinished = append(unfinished, rank)
		}
	}
	if code != spec.ExitCode || err != nil || unfinished != nil {
		t.Fatalf("exit code %d, error %v, ranks that did not pass %v; replay with %s=%d\n%s",
			code, err, unfinished, seedVariable, Seed, result.Output)
	}
	return result
}

// exactly returns the -run pattern of one test.
func exactly(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = "^" + regexp.QuoteMeta(part) + "$"
	}
	return strings.Join(parts, "/")
}
