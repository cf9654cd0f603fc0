//go:build verbs

package verbs

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInfoListsThePorts(t *testing.T) {
	t.Setenv("MUSTER_DEVICES", "rxe_a0,rxe_b1:1")
	output, err := exec.Command("muster", "info").CombinedOutput()
	check(t, err)
	got := strings.Join(strings.Fields(string(output)), " ")
	for _, want := range []string{
		"verbs rxe_a0:1 10.77.0.1/24 usable", "verbs rxe_b1:1 10.77.1.2/24 usable", "verbs rxe_a1:1 - refused: it is not among",
		"verbs 33 to 32768 B eager", "B and up get verbs, ft.Alloc",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from\n%s", want, output)
		}
	}
	t.Logf("\n%s", output)
}

// progressPipe returns a pipe with room for a few lines, so that a job cannot end while it is unread.
func progressPipe(t *testing.T, path string) (reader, writer *os.File) {
	check(t, unix.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	check(t, err)
	t.Cleanup(func() { check(t, reader.Close()) })
	writer, err = os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	_, err = unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	check(t, err)
	_, err = writer.WriteString(filler)
	check(t, err)
	return reader, writer
}

var filler = strings.Repeat(" ", os.Getpagesize()-100)

func awaitFirstLine(ctx context.Context, t *testing.T, pipe *os.File) {
	for held := 0; held <= len(filler) && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		var err error
		held, err = unix.IoctlGetInt(int(pipe.Fd()), unix.TIOCINQ)
		check(t, err)
	}
}

func TestHeatSurvivesAKill(t *testing.T) {
	// The example's own tests get this from a serial solver.
	const usual = "checksum e73c8010feeb70c1\n"
	// Each rank notes its pid, takes its side of both rails, and prints its progress to the pipe.
	const wrapper = `echo $$ >$MUSTER_RANK.pid; side=$([ $((MUSTER_RANK % 2)) = 0 ] && echo a || echo b)
		MUSTER_DEVICES=rxe_${side}0,rxe_${side}1 exec "$@" 2>pipe`
	dir := t.TempDir()
	reader, writer := progressPipe(t, filepath.Join(dir, "pipe"))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	// The protocols have the checkpoints go by RDMA, small as they are.
	cmd := exec.CommandContext(ctx, "muster", "run", "-n", "4", "--transport", "verbs", "--lease-ttl", "10s", "-x", "MUSTER_PROTOCOLS=eager:4K,get",
		"/bin/sh", "-c", wrapper, "sh", "heat", "-width", "61", "-height", "47", "-steps", "300", "-checkpoint", "30")
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &stdout, &stderr, 5*time.Second
	check(t, cmd.Start())
	exited := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		_ = writer.Close() // it only kept the pipe open
		cancel()
		exited <- err
	}()

	if awaitFirstLine(ctx, t, reader); ctx.Err() != nil {
		t.Fatalf("the job printed no progress, and ended with %v\n%s", <-exited, &stderr)
	}
	text, err := os.ReadFile(filepath.Join(dir, "2.pid"))
	check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	check(t, err)
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	printed, err := io.ReadAll(reader)
	check(t, err)
	progress := strings.TrimSpace(string(printed))
	if err := <-exited; err != nil || stdout.String() != usual ||
		!strings.Contains(progress, "step 30 of 300 on 4 ranks") || !strings.Contains(progress, "step 300 of 300 on 3 ranks") {
		t.Fatalf("the job printed %q and ended with %v\n%s%s", &stdout, err, &stderr, progress)
	}
	t.Log(stdout.String(), stderr.String())
}
