package membership

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/internal/tool/launch"
)

const (
	patience = time.Minute
	// stepsVariable makes the test binary a Muster program. Its arguments mean nothing to it.
	stepsVariable = "MUSTER_TEST_STEPS"
	gateVariable  = "MUSTER_TEST_GATE"
)

var self, _ = filepath.Abs(os.Args[0])

func TestMain(m *testing.M) {
	steps, isProgram := os.LookupEnv(stepsVariable)
	if !isProgram {
		ranktest.MostlyWaiting()
		m.Run()
		return
	}
	if err := program(strings.Fields(steps)); errors.Is(err, ft.ErrJobDone) {
		fmt.Println("not needed")
	} else if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func program(steps []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	job, err := ft.Init(ctx)
	if err != nil {
		return err
	}
	defer job.Leave(ctx)
	fmt.Println("ran", os.Args[1:])
	for _, step := range steps {
		if err := perform(ctx, job, step); err != nil {
			return err
		}
	}
	return nil
}

func perform(ctx context.Context, job *ft.Job, step string) error {
	switch step {
	case "wait":
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if _, err := os.Stat(os.Getenv(gateVariable)); err == nil {
				break
			}
		}
		return ctx.Err()
	case "child":
		child := exec.CommandContext(ctx, self, os.Args[1:]...)
		child.Env = append(os.Environ(), stepsVariable+"=close")
		output, err := child.Output()
		fmt.Printf("child: %v: %s", err, output)
		return nil
	case "init":
		_, err := ft.Init(ctx)
		fmt.Println("second Init:", err)
		return nil
	case "grow":
		c, err := job.World(), error(nil)
		for err == nil && c.Size() == 1 {
			c, err = c.Grow(ctx, 1)
		}
		return err
	case "dups":
		_, err := dups(ctx, job)
		return err
	case "abort":
		return job.Abort(ctx, errors.New("no input"))
	}
	return job.Close(ctx)
}

func must(t *testing.T, err error) {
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

func expect(t *testing.T, output, text string, times int) {
	t.Helper()
	if got := strings.Count(output, text); got != times {
		t.Fatalf("%q is there %d times, and not %d:\n%s", text, got, times, output)
	}
}

// A site has an etcd for one job, and no launcher.
type site struct {
	*testing.T
	ctx  context.Context
	etcd clientv3.Config
	size int
	gate string // the file that the step "wait" waits for
}

func newSite(t *testing.T, size int) *site {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &site{T: t, ctx: ctx, etcd: etcdtest.Start(t), size: size, gate: filepath.Join(t.TempDir(), "gate")}
}

func (s *site) openGate() { must(s.T, os.WriteFile(s.gate, nil, 0o600)) }

func (s *site) awaitKey(suffix string) {
	client, err := clientv3.New(s.etcd)
	must(s.T, err)
	defer func() { _ = client.Close() }()
	for reply := range client.Watch(s.ctx, "/", clientv3.WithPrefix(), clientv3.WithRev(1)) {
		if slices.ContainsFunc(reply.Events, func(e *clientv3.Event) bool { return strings.HasSuffix(string(e.Kv.Key), suffix) }) {
			return
		}
	}
	s.Fatalf("no key %s appeared", suffix)
}

// init joins in the test's own process.
func (s *site) init(ctx context.Context, rank int, options ...ft.Option) (*ft.Job, error) {
	return ft.Init(ctx, append([]ft.Option{ft.WithJob("job", rank, s.size), ft.WithEtcd(s.etcd)}, options...)...)
}

type process struct {
	*testing.T
	cmd    *exec.Cmd
	output string // a file
	exited chan struct{}
}

// start runs a shell command as a rank. In it, $0 is the program.
func (s *site) start(rank int, steps, command string, variables ...string) *process {
	output, err := os.Create(filepath.Join(s.TempDir(), "output"))
	must(s.T, err)
	p := &process{s.T, exec.CommandContext(s.ctx, "/bin/sh", "-c", command, self), output.Name(), make(chan struct{})}
	p.cmd.Env = append([]string{
		stepsVariable + "=" + steps, gateVariable + "=" + s.gate, "MUSTER_ETCD=" + s.etcd.Endpoints[0],
		"MUSTER_JOB=job", fmt.Sprint("MUSTER_RANK=", rank), fmt.Sprint("MUSTER_SIZE=", s.size), "GORACE=atexit_sleep_ms=0",
	}, variables...)
	p.cmd.Stdout, p.cmd.Stderr = output, output
	must(s.T, errors.Join(p.cmd.Start(), output.Close()))
	go func() {
		_ = p.cmd.Wait() // ends reports the status
		close(p.exited)
	}()
	s.Cleanup(p.kill)
	return p
}

// plain is the command that is just the program.
const plain = `exec "$0"`

// form returns once every rank is past Init.
func (s *site) form(steps string, variables ...string) (ranks []*process) {
	for rank := range s.size {
		ranks = append(ranks, s.start(rank, steps, plain, variables...))
	}
	for _, rank := range ranks {
		rank.await("ran")
	}
	return ranks
}

func (p *process) printed() string {
	text, err := os.ReadFile(p.output)
	must(p.T, err)
	return string(text)
}

func (p *process) await(text string) {
	p.Helper()
	await(p.T, text, func() bool { return strings.Contains(p.printed(), text) })
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

func (p *process) ends(status int, texts ...string) {
	p.Helper()
	if <-p.exited; p.cmd.ProcessState.ExitCode() != status {
		p.Fatalf("%v, and not %d:\n%s", p.cmd.ProcessState, status, p.printed())
	}
	for _, text := range texts {
		expect(p.T, p.printed(), text, 1)
	}
}

// launched runs a shell command under the launcher.
func launched(t *testing.T, cfg launch.Config, steps, command string) (status int, output string) {
	t.Parallel()
	var printed strings.Builder
	cfg.Program, cfg.Args, cfg.Timeout = "/bin/sh", []string{"-c", command, self}, patience
	cfg.Env = append(cfg.Env, stepsVariable+"="+steps, "GORACE=atexit_sleep_ms=0")
	cfg.Stdout, cfg.Stderr = &printed, &printed
	status, err := launch.Run(t.Context(), cfg)
	return status, fmt.Sprint(&printed, "the launcher's error: ", err)
}
