package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
)

const (
	rankArgument  = "as-rank"
	notesVariable = "MUSTER_TEST_NOTES"
)

// The test binary is a rank when its first argument says so.
func init() {
	if len(os.Args) > 2 && os.Args[1] == rankArgument {
		if err := followScript(os.Args[2:]); err != nil {
			fmt.Println("error:", err)
			os.Exit(9)
		}
		syscall.Exit(0)
	}
}

// scripted is a program whose ranks each follow their script, or the last one if there are fewer than ranks.
func scripted(scripts ...string) []string {
	return append([]string{os.Args[0], rankArgument}, scripts...)
}

func followScript(scripts []string) error {
	ctx, signals := context.Background(), make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1)
	job, err := ft.Init(ctx)
	if err != nil {
		return err
	}
	w := job.World()
	fmt.Printf("rank %d is process %d\n", w.Rank(), os.Getpid())
	for _, step := range strings.Fields(scripts[min(w.Rank(), len(scripts)-1)]) {
		switch step {
		case "barrier":
			err = w.Barrier(ctx)
		case "alltoall":
			err = w.Alltoall(ctx, ft.Slice(make([]byte, w.Size()<<16)), ft.Slice(make([]byte, w.Size()<<16)))
		case "signal":
			fmt.Printf("rank %d got %v\n", w.Rank(), <-signals)
		case "failure":
			for f := range w.Failures(ctx) {
				fmt.Printf("rank %d lost %d\n", w.Rank(), f.Rank)
				break
			}
		case "end":
			<-job.Context().Done()
		case "go":
			for err = os.ErrNotExist; errors.Is(err, os.ErrNotExist); time.Sleep(5 * time.Millisecond) {
				_, err = os.Stat(filepath.Join(os.Getenv(notesVariable), "go"))
			}
		case "compute":
			time.Sleep(time.Hour)
		case "die":
			err = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case "exec":
			err = syscall.Exec("/bin/sh", []string{"sh", "-c", untilGo}, os.Environ())
		case "close":
			err = job.Close(ctx)
		case "leave":
			err = job.Leave(ctx)
		case "abort":
			err = job.Abort(ctx, errors.New("muster: bad\ninput"))
		default:
			err = fmt.Errorf("no step %q", step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// untilGo is the step "go" for a rank that is a shell.
const untilGo = `until [ -e "$` + notesVariable + `/go" ]; do sleep 0.02; done`

// watched is a `muster run` whose output may be read while it runs.
type watched struct {
	*exec.Cmd
	t      *testing.T
	notes  string
	mu     sync.Mutex
	output bytes.Buffer
}

// prepare leaves the command to be changed, and then begun.
func prepare(t *testing.T, flags string, program ...string) *watched {
	w := &watched{Cmd: launcher(t, append(strings.Fields(flags), program...)...), t: t, notes: t.TempDir()}
	w.Stdout, w.Stderr, w.Env = w, w, append(w.Env, notesVariable+"="+w.notes)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the output of %s:\n%.3000s", flags, w.text())
		}
	})
	return w
}

func (w *watched) begin() *watched {
	w.t.Helper()
	succeed(w.t, w.Start())
	return w
}

// under has a shell run a command, such as ulimit, and then become the launcher.
func (w *watched) under(command string) *watched {
	shell, err := exec.LookPath("sh")
	succeed(w.t, err)
	self, err := os.Executable()
	succeed(w.t, err)
	succeed(w.t, os.Symlink(self, filepath.Join(w.notes, launcherName)))
	w.Path, w.Args = shell, append([]string{"sh", "-c", command + `; exec "$@"`, "sh"}, w.Args...)
	w.Env = append(w.Env, "PATH="+w.notes+":"+os.Getenv("PATH"))
	return w
}

func (w *watched) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.output.Write(p)
}

func (w *watched) text() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.output.String()
}

// await waits for the output to match, and returns the last group.
func (w *watched) await(pattern string) string {
	w.t.Helper()
	var match []string
	waitUntil(w.t, "the output matches "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(w.text())
		return match != nil
	})
	return match[len(match)-1]
}

// pids waits for the first n ranks to say which processes they are.
func (w *watched) pids(n int) []int {
	w.t.Helper()
	pids := make([]int, n)
	for rank := range pids {
		pids[rank], _ = strconv.Atoi(w.await(fmt.Sprintf(`rank %d is process (\d+)\n`, rank)))
	}
	return pids
}

func (w *watched) signal(sig syscall.Signal) { succeed(w.t, w.Process.Signal(sig)) }

// release ends the step "go".
func (w *watched) release() { succeed(w.t, os.WriteFile(filepath.Join(w.notes, "go"), nil, 0o600)) }

// ends waits for the launcher, and checks its status and that the output has each text.
func (w *watched) ends(status int, texts ...string) *watched {
	w.t.Helper()
	if _ = w.Wait(); w.ProcessState.ExitCode() != status {
		w.t.Fatalf("the launcher ended with %v, want status %d", w.ProcessState, status)
	}
	for _, text := range texts {
		if !strings.Contains(w.text(), text) {
			w.t.Errorf("the output lacks %q", text)
		}
	}
	return w
}

func (w *watched) without(text string) {
	w.t.Helper()
	if strings.Contains(w.text(), text) {
		w.t.Errorf("the output has %q", text)
	}
}

// awaitState waits until each process is in one of the states, as ps gives them. X stands for gone.
func awaitState(t *testing.T, states string, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		waitUntil(t, fmt.Sprintf("process %d is in one of the states %s", pid, states), func() bool {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			if err != nil {
				return strings.Contains(states, "X")
			}
			return strings.IndexByte(states, stat[bytes.LastIndexByte(stat, ')')+2]) >= 0
		})
	}
}
