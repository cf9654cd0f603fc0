package launch

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/deaths"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/job/settings"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "act" {
		act(os.Args[2:])
	}
	_ = flag.Set("test.parallel", "6") // the slow tests wait for leases and graces, not for the CPU
	goleak.VerifyTestMain(m)
}

// actor is a rank that uses the detector directly.
type actor struct {
	*detector.Detector
	rank     int
	verdicts chan fault.Verdict
	ended    chan error
}

func (a *actor) Convicted(v fault.Verdict) { a.verdicts <- v }
func (a *actor) Arrived(roster.Spare)      {}
func (a *actor) Forgot(*roster.Past)       {}
func (a *actor) Claimed(roster.Claim)      {}
func (a *actor) Ended(cause error)         { a.ended <- cause }

// act joins the job and follows this rank's script, or the last one if there are fewer than ranks.
func act(scripts []string) {
	a, err := joinAsActor()
	if err != nil {
		fmt.Println("cannot join:", err)
		os.Exit(99)
	}
	ctx := context.Background()
	for _, word := range strings.Fields(scripts[min(a.rank, len(scripts)-1)]) {
		switch word {
		case "pid":
			fmt.Printf("rank %d is process %d\n", a.rank, os.Getpid())
		case "verdict":
			v := <-a.verdicts
			fmt.Printf("rank %d heard: %d %v\n", a.rank, v.Member, v.Cause)
		case "end":
			fmt.Printf("rank %d ended: %v\n", a.rank, <-a.ended)
		case "die":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case "follow":
			deaths.Open(a.Run().Launcher, a.Run().Deaths).Follow(a.Member())
		case "finish":
			_ = a.Finish(ctx)
		case "leave":
			_ = a.Leave(ctx)
		case "abort":
			_ = a.Abort(ctx, "bad input")
		case "MPI_Abort":
			_ = a.Abort(ctx, "MPI_Abort was called")
		default:
			code, _ := strconv.Atoi(word)
			os.Exit(code)
		}
	}
	syscall.Exit(0) // os.Exit(0) pauses for a second under the race detector
}

func joinAsActor() (*actor, error) {
	var s settings.Settings
	if err := s.FillFromEnvironment(); err != nil {
		return nil, err
	}
	d, err := detector.Join(context.Background(), detector.Config{
		Job: s.Identity.Job, Rank: s.Identity.Rank, Size: s.Identity.Size, Etcd: s.Etcd, LeaseTTL: s.LeaseTTL,
		Card: []byte(strconv.Itoa(os.Getpid())),
		Probe: func(_ context.Context, t roster.Target) error {
			if pid, _ := strconv.Atoi(string(t.Card)); isStopped(pid) {
				return errors.New("no answer")
			}
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	a := &actor{Detector: d, rank: s.Identity.Rank, verdicts: make(chan fault.Verdict, s.Identity.Size), ended: make(chan error, 1)}
	if _, err := d.Form(context.Background()); err != nil && !errors.Is(err, fault.ErrAborted) && !errors.Is(err, roster.ErrFinished) {
		return nil, err
	}
	d.Observe(a)
	return a, nil
}

// actors configures a job with one rank for each script. Its leases are too long to matter.
func actors(scripts ...string) Config {
	return Config{Ranks: len(scripts), Program: os.Args[0], Args: append([]string{"act"}, scripts...), LeaseTTL: time.Hour}
}

// wrap starts each rank through a shell script, in which "$@" is the rank.
func wrap(script string, cfg Config) Config {
	cfg.Program, cfg.Args = "sh", append([]string{"-c", script, "wrapper", cfg.Program}, cfg.Args...)
	return cfg
}

func shell(ranks int, script string) Config {
	return Config{Ranks: ranks, Program: "sh", Args: []string{"-c", script}}
}

// transcript is output that may be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// launched is a call to Run.
type launched struct {
	t              *testing.T
	stdout, stderr transcript
	cancel         context.CancelFunc
	returned       chan struct{}
	code           int
	err            error
}

func start(t *testing.T, cfg Config) *launched {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	l := &launched{t: t, cancel: cancel, returned: make(chan struct{})}
	cfg.Stdout, cfg.Stderr = &l.stdout, &l.stderr
	go func() {
		defer close(l.returned)
		l.code, l.err = Run(ctx, cfg)
	}()
	t.Cleanup(func() {
		cancel()
		<-l.returned
		if t.Failed() {
			t.Logf("stdout:\n%.2000s\nstderr:\n%.2000s", &l.stdout, &l.stderr)
		}
	})
	return l
}

// wantExit waits for the job, and checks its exit code and the launcher's own lines, in any order.
func (l *launched) wantExit(code int, notices ...string) *launched {
	l.t.Helper()
	<-l.returned
	if l.code != code || l.err != nil {
		l.t.Fatalf("got exit code %d and error %v, want %d", l.code, l.err, code)
	}
	for _, notice := range notices {
		if !strings.Contains(l.stderr.String(), "muster: "+notice) {
			l.t.Fatalf("the launcher did not say %q", notice)
		}
	}
	if said := strings.Count(l.stderr.String(), "muster: "); said != len(notices) {
		l.t.Fatalf("the launcher said %d things, want %d", said, len(notices))
	}
	return l
}

func (l *launched) wantError(code int, text string) {
	l.t.Helper()
	<-l.returned
	if l.code != code || l.err == nil || !strings.Contains(l.err.Error(), text) {
		l.t.Fatalf("got exit code %d and error %v, want %d and %q", l.code, l.err, code, text)
	}
}

// await waits for standard output to match, and returns the last group.
func (l *launched) await(pattern string) string {
	l.t.Helper()
	var match []string
	eventually(l.t, "the output matches "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(l.stdout.String())
		return match != nil
	})
	return match[len(match)-1]
}

func (l *launched) awaitPID(pattern string) int {
	l.t.Helper()
	pid, _ := strconv.Atoi(l.await(pattern + ` (\d+)\n`))
	return pid
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func awaitGone(t *testing.T, pid int) {
	t.Helper()
	eventually(t, fmt.Sprintf("process %d has gone", pid), func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || bytes.Contains(stat, []byte(") Z"))
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
