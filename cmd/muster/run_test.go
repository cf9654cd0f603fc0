package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	launcherName = "muster-under-test"
	mpirunName   = "/usr/local/bin/mpirun.muster"
	runPatience  = 30 * time.Second
)

// The test binary is the command when it is started under one of those names.
func init() {
	if os.Args[0] == launcherName || os.Args[0] == mpirunName {
		main()
		syscall.Exit(0) // os.Exit(0) pauses for a second under the race detector
	}
}

// environment is that of every launcher. A test that sets a variable may be running beside one that starts a job.
var environment = os.Environ()

// launcher prepares `muster run`, and checks afterwards that it left no file.
func launcher(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), runPatience)
	cmd := exec.CommandContext(ctx, os.Args[0], append([]string{"run"}, args...)...)
	temp := t.TempDir()
	cmd.Args[0], cmd.Env = launcherName, slices.Concat(environment, []string{"TMPDIR=" + temp})
	t.Cleanup(func() {
		cancel()
		waitUntil(t, "the job's files have gone", func() bool {
			left, _ := os.ReadDir(temp)
			return len(left) == 0
		})
	})
	return cmd
}

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(runPatience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCountsAreDecimal(t *testing.T) {
	t.Parallel()
	got, err := launcher(t, "-n", " 010 ", "sh", "-c", `[ $MUSTER_RANK != 0 ] || echo $MUSTER_SIZE`).CombinedOutput()
	if err != nil || string(got) != "10\n" {
		t.Errorf("got %q and %v, want 10", got, err)
	}
}

func TestRunFlags(t *testing.T) {
	t.Parallel()
	const script = `[ $MUSTER_RANK = 0 ] || echo $MUSTER_SIZE $MUSTER_TRANSPORTS $MUSTER_LEASE_TTL $A "$@"`
	for flags, want := range map[string]string{
		"-n 2":                      "2 -np --kill\n",
		"--tag-output -np 2":        "[1] 2 -np --kill\n",
		"-x A=-np -x HOME -np=2 --": "2 -np -np --kill\n",
		"--np 2 --transport TCP, --lease-ttl 2 --timeout 60": "2 tcp 2s -np --kill\n",
	} {
		args := append(strings.Fields(flags), "sh", "-c", script, "sh", "-np", "--kill")
		if got, err := launcher(t, args...).CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%s: got %q and %v, want %q", flags, got, err, want)
		}
	}
}

func TestRunExplainsMistakesInOneLine(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]struct {
		code int
		text string
	}{
		"true":                      {2, "-n N"},
		"-n 2":                      {2, "no program"},
		"-n 0 true":                 {2, "number of ranks"},
		"-n two true":               {2, `"two"`},
		"-n 2 --bogus true":         {2, "--bogus"},
		"-n 2 --kill 1 true":        {2, "RANK@DELAY"},
		"-n 2 --stop 2@1s true":     {2, "--stop 2@1s: the job's ranks are 0 to 1"},
		"-n 2 --transport udp true": {2, "--transport"},
		"-n 2 --lease-ttl 0 true":   {2, "--lease-ttl"},
		"-n 2 --timeout -1s true":   {2, "--timeout"},
		"-n 2 --etcd , true":        {2, "--etcd"},
		"-n 2 -x =1 true":           {2, "VAR=VALUE"},
		"-n 2 no-such-program":      {127, "no-such-program"},
		"-n 1 false":                {1, "rank 0 failed: exit status 1"},
	} {
		cmd := launcher(t, strings.Fields(args)...)
		output, _ := cmd.CombinedOutput()
		line, rest, _ := strings.Cut(string(output), "\n")
		if code := cmd.ProcessState.ExitCode(); code != want.code || rest != "" ||
			!strings.HasPrefix(line, "muster: ") || !strings.Contains(line, want.text) {
			t.Errorf("%s: got status %d and %q, want %+v", args, code, output, want)
		}
	}
}

func TestRunLeavesNothingWhenSignalled(t *testing.T) {
	t.Parallel()
	const script = `env -i sleep 600 & echo $!; setsid sh -c 'echo $$; exec sleep 600' & echo $$; wait`
	for sig, code := range map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 143, syscall.SIGINT: 130} {
		t.Run(unix.SignalName(sig), func(t *testing.T) {
			t.Parallel()
			cmd := launcher(t, "-n", "2", "sh", "-c", script)
			stdout, err := cmd.StdoutPipe()
			succeed(t, err)
			succeed(t, cmd.Start())
			pids, lines := make([]int, 6), bufio.NewReader(stdout)
			for i := range pids {
				_, err := fmt.Fscanln(lines, &pids[i])
				succeed(t, err)
			}
			succeed(t, cmd.Process.Signal(sig))
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != code {
				t.Errorf("the launcher ended with %v", cmd.ProcessState)
			}
			for _, pid := range pids {
				waitUntil(t, fmt.Sprintf("process %d has gone", pid), func() bool {
					stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
					return err != nil || bytes.Contains(stat, []byte(") Z"))
				})
			}
		})
	}
}

const greeter = `[ $MUSTER_RANK = 0 ] || exit 0; printf 'name? '; read name; echo "hello $name"`

func TestRunReadsAPipe(t *testing.T) {
	t.Parallel()
	cmd := launcher(t, "-n", "2", "sh", "-c", greeter)
	cmd.Stdin = strings.NewReader("Ada\n")
	if got, err := cmd.CombinedOutput(); err != nil || string(got) != "name? hello Ada\n" {
		t.Fatalf("got %q and %v", got, err)
	}
}

func TestRunPromptsAndReadsOnATerminal(t *testing.T) {
	t.Parallel()
	keyboard, terminal := openTerminal(t)
	cmd := launcher(t, "-n", "2", "sh", "-c", greeter)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	succeed(t, cmd.Start())
	succeed(t, terminal.Close())

	screen := bufio.NewReader(keyboard)
	if prompt, err := screen.ReadString('?'); prompt != "name?" {
		t.Fatalf("got prompt %q and %v", prompt, err)
	}
	_, err := keyboard.WriteString("Ada\n")
	succeed(t, err)
	rest, _ := io.ReadAll(screen) // a closed terminal reads as an error
	if err := cmd.Wait(); err != nil || !bytes.Contains(rest, []byte("hello Ada")) {
		t.Fatalf("got %q and %v", rest, err)
	}
}

func openTerminal(t *testing.T) (master, slave *os.File) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	succeed(t, err)
	t.Cleanup(func() { _ = master.Close() })
	succeed(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	succeed(t, err)
	slave, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	succeed(t, err)
	return master, slave
}
