package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

const waitingRank = "rank-that-waits-for-an-operator"

// With that argument the test binary is a rank that prints each failure, and then why its job ended.
func init() {
	if len(os.Args) != 2 || os.Args[1] != waitingRank {
		return
	}
	ctx := context.Background()
	job, err := ft.Init(ctx)
	if err != nil {
		fmt.Println(err)
		syscall.Exit(1)
	}
	world := job.World()
	for f := range world.Failures(ctx) {
		fmt.Printf("%d saw %d %v\n", world.Rank(), f.Rank, f.Cause)
	}
	err = job.Close(ctx)
	fmt.Printf("%d fenced=%t aborted=%t: %v\n", world.Rank(), errors.Is(err, ft.ErrFenced), errors.Is(err, ft.ErrAborted), err)
	syscall.Exit(0)
}

// console is an operator's shell, which sees only the jobs that it has started.
type console struct {
	t    *testing.T
	temp string
	env  []string
}

func newConsole(t *testing.T) *console {
	t.Parallel()
	temp, err := os.MkdirTemp("", "console") // short enough for a socket's address
	succeed(t, err)
	t.Cleanup(func() { succeed(t, os.RemoveAll(temp)) })
	return &console{t: t, temp: temp}
}

func (c *console) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), os.Args[0], args...)
	cmd.Args[0], cmd.Env = launcherName, append([]string{"TMPDIR=" + c.temp, "GORACE=atexit_sleep_ms=0"}, c.env...)
	return cmd
}

func (c *console) want(code int, text string, args ...string) string {
	c.t.Helper()
	cmd := c.command(args...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(output), text) {
		c.t.Fatalf("%q: got %v and %q, want status %d and %q", args, cmd.ProcessState, output, code, text)
	}
	return string(output)
}

type listedJob struct {
	Name, State string
	AtWork      int `json:"at_work"`
	Ranks       []struct{ State string }
}

// await returns the jobs once status shows this many, all in this state.
func (c *console) await(count int, state string) (jobs []listedJob) {
	c.t.Helper()
	waitUntil(c.t, fmt.Sprint(count, " jobs are ", state), func() bool {
		output, _ := c.command("status", "--json", "--wait", "0.2").Output()
		other := func(j listedJob) bool { return j.State != state }
		return json.Unmarshal(output, &jobs) == nil && len(jobs) == count && !slices.ContainsFunc(jobs, other)
	})
	return jobs
}

// background is a process that ends with the test.
type background struct {
	t      *testing.T
	cmd    *exec.Cmd
	output string
}

func (c *console) start(cmd *exec.Cmd) *background {
	output, err := os.Create(filepath.Join(c.t.TempDir(), "output"))
	succeed(c.t, err)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, runPatience
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	succeed(c.t, cmd.Start())
	succeed(c.t, output.Close())
	b := &background{c.t, cmd, output.Name()}
	c.t.Cleanup(func() {
		if _ = cmd.Wait(); c.t.Failed() {
			c.t.Logf("%q printed:\n%s", cmd.Args, b.printed())
		}
	})
	return b
}

func (c *console) launch(flags ...string) *background {
	self, err := os.Executable()
	succeed(c.t, err)
	return c.start(c.command(append(append([]string{"run"}, flags...), self, waitingRank)...))
}

// startRank starts one without a launcher.
func (c *console) startRank(rank, size int) *background {
	cmd := c.command(waitingRank)
	cmd.Args[0] = cmd.Path
	cmd.Env = append(cmd.Env, "MUSTER_JOB=a job", fmt.Sprint("MUSTER_RANK=", rank), fmt.Sprint("MUSTER_SIZE=", size))
	return c.start(cmd)
}

func (b *background) printed() string {
	text, err := os.ReadFile(b.output)
	succeed(b.t, err)
	return string(text)
}

func (b *background) await(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		waitUntil(b.t, "it has printed "+text, func() bool { return strings.Contains(b.printed(), text) })
	}
}

func (c *console) useEtcd() *clientv3.Client {
	cfg := etcdtest.Start(c.t)
	c.env = append(c.env, "MUSTER_ETCD="+cfg.Endpoints[0])
	client, err := clientv3.New(cfg)
	succeed(c.t, err)
	c.t.Cleanup(func() { succeed(c.t, client.Close()) })
	return client
}

func TestEvictAndAbortUnderALauncher(t *testing.T) {
	c := newConsole(t)
	run := c.launch("-n", "3")
	name := c.await(1, "running")[0].Name
	c.want(1, "numbered from 0 to 2", "evict", name, "3")
	c.want(0, "is evicted", "evict", " "+name, "01 ")
	run.await("0 saw 1 evicted", "2 saw 1 evicted", "1 fenced=true")
	c.want(1, "already failed (evicted)", "evict", name, "1")

	table := c.want(0, "running, size 2 at work (began with 3)", "status")
	if strings.Contains(table, "\n1 ") || !strings.Contains(table, "1 failed: evicted (rank 1)") {
		t.Errorf("the past member is not summed up:\n%s", table)
	}
	c.want(0, "\n1 ", "status", "--all")
	if job := c.await(1, "running")[0]; job.AtWork != 2 || len(job.Ranks) != 3 || job.Ranks[1].State != "failed" {
		t.Errorf("the JSON has %+v", job)
	}

	c.want(0, "is aborted", "abort", name, "--reason", `100% "full"`)
	run.await("0 fenced=false aborted=true", "2 fenced=false aborted=true", `an operator aborted the job: 100% "full"`)
	if run.cmd.Wait() == nil {
		t.Error("the launcher of an aborted job succeeded")
	}
}

func TestEvictAndAbortWithoutALauncher(t *testing.T) {
	c := newConsole(t)
	etcd := c.useEtcd()
	first, second := c.startRank(0, 3), c.startRank(1, 3)
	waitUntil(t, "two ranks have joined", func() bool { return c.await(1, "forming")[0].AtWork == 2 })
	c.want(0, "is evicted", "evict", "a job", "2")
	first.await("0 saw 2 evicted")
	second.await("1 saw 2 evicted")
	c.want(0, "is aborted", "abort", "a job")
	first.await("aborted=true")
	second.await("aborted=true")
	if keys, err := etcd.Get(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithKeysOnly()); err != nil || keys.Count > 0 {
		t.Errorf("etcd has %v, error %v", keys, err)
	}
}

func TestAbortRefusesToChooseBetweenJobsOfOneName(t *testing.T) {
	c := newConsole(t)
	c.launch("-n", "1", "--job", "a job")
	c.useEtcd()
	c.startRank(0, 1)
	c.await(2, "running")
	words := strings.Fields(c.want(1, `2 jobs are named "a job"`, "abort", "a job"))
	c.want(0, "is aborted", "abort", "a job", "--etcd", words[len(words)-1])
	c.await(1, "running")
}

func TestOperatingAFullEtcd(t *testing.T) {
	c := newConsole(t)
	etcd := c.useEtcd()
	rank := c.startRank(0, 1)
	c.await(1, "running")
	_, err := etcdserverpb.NewMaintenanceClient(etcd.ActiveConnection()).Alarm(t.Context(),
		&etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_ACTIVATE, Alarm: etcdserverpb.AlarmType_NOSPACE})
	succeed(t, err)
	if table := c.want(0, "NOSPACE", "status"); !strings.Contains(table, "not asked") {
		t.Errorf("status printed:\n%s", table)
	}
	c.want(1, "alarm disarm", "evict", "a job", "0")
	c.want(0, "is aborted", "abort", "a job")
	rank.await("aborted=true")
}

func TestOperatorsMistakes(t *testing.T) {
	c := newConsole(t)
	c.want(2, "one job", "abort")
	c.want(2, "--reason", "abort", "heat", "too", "slow")
	c.want(2, "empty", "abort", " ")
	c.want(1, `no job "heat"`, "abort", "heat")
	c.want(2, "one rank", "evict", "heat")
	c.want(2, `"heat" is not a rank`, "evict", "2", "heat")
	c.want(2, "--etcd", "evict", "heat", "2", "--etcd", ",")
}

func TestStatusIgnoresTheRanksVariables(t *testing.T) {
	c := newConsole(t)
	c.env = []string{"MUSTER_TRANSPORTS=pigeon", "MUSTER_LEASE_TTL=soon", "MUSTER_TLS_CERT=" + filepath.Join(c.temp, "absent")}
	c.want(0, "There is no job", "status")
}

func TestAProxyInTheWayOfEtcdIsNamed(t *testing.T) {
	c := newConsole(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer proxy.Close()
	address := proxy.Listener.Addr().String()
	c.env = []string{"https_proxy=http://me:hunter2@" + address}
	// Only the proxy is given this name.
	output := c.want(1, "the proxy "+address, "status", "--etcd", "etcd.invalid:2379")
	if !strings.Contains(output, "add etcd.invalid to no_proxy") || strings.Contains(output, "hunter2") {
		t.Errorf("got %q", output)
	}
}
