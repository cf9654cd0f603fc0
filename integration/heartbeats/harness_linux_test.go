package heartbeats

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

const (
	timeout      = 250 * time.Millisecond
	patience     = time.Minute
	idleVariable = "MUSTER_TEST_IDLE"
)

var withTimeout = fmt.Sprint("MUSTER_FAILURE_TIMEOUT=", timeout)

func TestMain(m *testing.M) {
	if os.Getenv(idleVariable) == "" {
		m.Run()
	} else if err := idle(); err != nil {
		log.Fatal(err)
	}
}

// idle is a rank that prints each failure, and closes at the end of its input.
func idle() error {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	if err != nil {
		return err
	}
	fmt.Println("has joined")
	go func() {
		for f := range job.World().Failures(ctx) {
			fmt.Printf("lost %d (%v) at %d\n", f.Rank, f.Cause, f.At.UnixNano())
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
	return job.Close(ctx)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// job is idle ranks with no launcher, whose etcd can be taken away.
type job struct {
	t      testing.TB
	size   int
	socket string
	outage sync.RWMutex // held, it stops all traffic with etcd
	ranks  []*rank
}

type rank struct {
	*exec.Cmd
	input  io.Closer
	output string // a file
}

func newJob(t testing.TB, size int) *job {
	j := &job{t: t, size: size, socket: filepath.Join(t.TempDir(), "s")}
	etcd := strings.TrimPrefix(etcdtest.Start(t).Endpoints[0], "unix://")
	listener, err := net.Listen("unix", j.socket)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("unix", etcd); err != nil {
				_ = near.Close()
			} else {
				go j.pump(near, far)
				go j.pump(far, near)
			}
		}
	}()
	return j
}

func (j *job) pump(to, from net.Conn) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 1<<15)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		j.outage.RLock()
		_, _ = to.Write(buffer[:n])
		j.outage.RUnlock()
	}
}

// start adds the next rank, or a spare. The wrapper, if any, is a command that runs it.
func (j *job) start(wrapper []string, variables ...string) {
	self, err := os.Executable()
	check(j.t, err)
	output, err := os.Create(filepath.Join(j.t.TempDir(), "output"))
	check(j.t, err)
	command := append(slices.Clone(wrapper), self)
	r := &rank{Cmd: exec.Command(command[0], command[1:]...), output: output.Name()}
	r.Env = append([]string{
		idleVariable + "=1", "PATH=" + os.Getenv("PATH"), "MUSTER_LOG=debug", "MUSTER_ETCD=unix://" + j.socket,
		"MUSTER_JOB=beats", fmt.Sprint("MUSTER_RANK=", len(j.ranks)), fmt.Sprint("MUSTER_SIZE=", j.size),
	}, variables...)
	r.Stdout, r.Stderr, r.SysProcAttr = output, output, &syscall.SysProcAttr{Setpgid: true}
	r.input, err = r.StdinPipe()
	check(j.t, err)
	check(j.t, r.Start())
	check(j.t, output.Close())
	number := len(j.ranks)
	j.ranks = append(j.ranks, r)
	j.t.Cleanup(func() {
		if r.ProcessState == nil {
			j.signal(syscall.SIGKILL, number)
			_ = r.Wait()
		}
		if j.t.Failed() {
			j.t.Logf("rank %d printed:\n%s", number, j.printed(number))
		}
	})
}

// startOnOneHost returns once the job has formed.
func startOnOneHost(t testing.TB, size int, variables ...string) *job {
	j := newJob(t, size)
	for range size {
		j.start(nil, variables...)
	}
	j.await("has joined", 1, upTo(size)...)
	return j
}

func upTo(n int) (ranks []int) {
	for rank := range n {
		ranks = append(ranks, rank)
	}
	return ranks
}

func (j *job) printed(rank int) string {
	text, err := os.ReadFile(j.ranks[rank].output)
	check(j.t, err)
	return string(text)
}

// await returns once each rank has printed so many different matches of a pattern's last group, or of the whole.
func (j *job) await(pattern string, count int, ranks ...int) {
	j.t.Helper()
	expression, deadline := regexp.MustCompile(pattern), time.Now().Add(patience)
	for _, rank := range ranks {
		for found := map[string]bool{}; ; time.Sleep(10 * time.Millisecond) {
			for _, match := range expression.FindAllStringSubmatch(j.printed(rank), -1) {
				found[match[len(match)-1]] = true
			}
			if len(found) >= count {
				break
			}
			if time.Now().After(deadline) {
				j.t.Fatalf("rank %d has printed %d of %q, want %d", rank, len(found), pattern, count)
			}
		}
	}
}

func (j *job) awaitObservers(count int, ranks ...int) {
	j.t.Helper()
	j.await(`heartbeats are heard.*"peer": (\d+)`, count, ranks...)
}

func (j *job) signal(signal syscall.Signal, ranks ...int) {
	for _, rank := range ranks {
		check(j.t, syscall.Kill(-j.ranks[rank].Process.Pid, signal))
	}
}

var lossLine = regexp.MustCompile(`(?m)^lost (\d+) \((.*)\) at (\d+)$`)

// finish closes the survivors, which must have lost just the victims, for a cause. It returns when the last knew of the last.
func (j *job) finish(survivors, victims []int, cause ft.Cause) (known time.Time) {
	j.t.Helper()
	j.await(lossLine.String(), len(victims), survivors...)
	for _, rank := range survivors {
		check(j.t, j.ranks[rank].input.Close())
	}
	for _, rank := range survivors {
		overdue := time.AfterFunc(patience, func() { _ = j.ranks[rank].Process.Kill() })
		check(j.t, j.ranks[rank].Wait())
		overdue.Stop()
		var lost []int
		for _, match := range lossLine.FindAllStringSubmatch(j.printed(rank), -1) {
			victim, _ := strconv.Atoi(match[1])
			nanoseconds, _ := strconv.ParseInt(match[3], 10, 64)
			if lost = append(lost, victim); match[2] != cause.String() {
				j.t.Errorf("rank %d: %s, want the cause %q", rank, match[0], cause)
			}
			if at := time.Unix(0, nanoseconds); at.After(known) {
				known = at
			}
		}
		if slices.Sort(lost); !slices.Equal(lost, victims) {
			j.t.Errorf("rank %d lost %v, want %v", rank, lost, victims)
		}
	}
	return known
}
