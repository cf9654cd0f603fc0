package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/mpi/fuse"
	"github.com/muster-ft/muster/internal/tool/launch"
)

// A trial is one run of the job. Its slices go by the number of the process: the ranks, and then the spares.
type trial struct {
	status         int
	err            error // the launcher's
	took, limit    time.Duration
	stdout, stderr []string
	notices        string // the launcher's
	tallies        map[int]fuse.Tally
}

func (t *trial) hung() bool { return t.status == launch.ExitTimeout && t.err != nil }

// processes returns those that took part in the job, and whose tallies fit.
func (t *trial) processes(fits func(fuse.Tally) bool) (numbers []int) {
	for number, tally := range t.tallies {
		if tally.Joined && fits(tally) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func closed(t fuse.Tally) bool { return t.Closing }

// unfinished says that a process did not begin to close, though its fuse did not blow.
func unfinished(t fuse.Tally) bool { return !t.Closing && !t.Killed }

func (t *trial) messages() (total int64) {
	for _, tally := range t.tallies {
		total += tally.Sent
	}
	return total
}

// The folders of the run in progress.
func (e *explorer) runDir() string    { return filepath.Join(e.dir, "run") }
func (e *explorer) outputDir() string { return filepath.Join(e.runDir(), "output") }

// try runs the job, with a kill unless that is nil. An error means that nothing can be said of the run.
func (e *explorer) try(ctx context.Context, kill *settings.KillPoint, limit time.Duration) (*trial, error) {
	tallies := filepath.Join(e.runDir(), "tallies")
	if err := errors.Join(os.RemoveAll(e.runDir()), os.MkdirAll(tallies, 0o700), os.MkdirAll(e.outputDir(), 0o700)); err != nil {
		return nil, err
	}
	var notices strings.Builder
	job := e.Job
	job.Timeout, job.OutputDir, job.TagOutput, job.Stderr = limit, e.outputDir(), false, &notices
	point := ""
	if kill != nil {
		point = kill.String()
	}
	job.Env = append(slices.Clip(job.Env), "MUSTER_TALLIES="+tallies, "MUSTER_KILL_AT="+point)
	if err := e.interruptibly(ctx, func(ctx context.Context) error { return e.restore(ctx, &job) }); err != nil {
		return nil, err
	}
	t, began := &trial{limit: limit}, time.Now()
	t.status, t.err = launch.Run(ctx, job)
	t.took, t.notices = time.Since(began), notices.String()
	if err := cmp.Or(e.interruption(), ctx.Err()); err != nil {
		return nil, err
	}
	var err error
	if t.tallies, err = fuse.ReadTallies(tallies); err != nil {
		return nil, err
	}
	return t, t.readOutputs(e.outputDir())
}

// restore gives a run the storage and the input that the first one had.
func (e *explorer) restore(ctx context.Context, job *launch.Config) error {
	if e.Reset != "" {
		reset := exec.CommandContext(ctx, "sh", "-c", e.Reset)
		reset.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		reset.Cancel = func() error { return syscall.Kill(-reset.Process.Pid, syscall.SIGKILL) }
		if said, err := reset.CombinedOutput(); err != nil {
			return fmt.Errorf("--reset: %w: %s", err, strings.TrimSpace(string(said)))
		}
	}
	if place := launch.Checkpoints(job.Env); place != "" {
		own := filepath.Join(e.runDir(), "checkpoints")
		job.Env = append(job.Env, "MUSTER_CHECKPOINTS="+own)
		if err := os.CopyFS(own, os.DirFS(place)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("copy the checkpoints in %s: %w", place, err)
		}
	}
	if info, err := e.Input.Stat(); err == nil && info.Mode().IsRegular() {
		job.Stdin = io.NewSectionReader(e.Input, 0, math.MaxInt64)
	}
	return nil
}

// readOutputs reads the launcher's files, which have names such as rank-2.out and spare-4.err.
func (t *trial) readOutputs(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		stem, stream, _ := strings.Cut(file.Name(), ".")
		number, err := strconv.Atoi(stem[strings.LastIndexByte(stem, '-')+1:])
		if err != nil {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		more := make([]string, max(0, number+1-len(t.stdout)))
		t.stdout, t.stderr = append(t.stdout, more...), append(t.stderr, more...)
		if stream == "out" {
			t.stdout[number] = string(text)
		} else {
			t.stderr[number] = string(text)
		}
	}
	return nil
}

// show prints the last lines of each stream.
func (t *trial) show(w io.Writer, most int) {
	tail := func(label, text string) {
		lines := slices.Collect(strings.Lines(text))
		for _, line := range lines[max(0, len(lines)-most):] {
			fmt.Fprintf(w, "    %s%s\n", label, strings.TrimRight(line, "\n"))
		}
	}
	for number := range t.stdout {
		tail(fmt.Sprintf("[%d] ", number), t.stdout[number])
		tail(fmt.Sprintf("[%d, stderr] ", number), t.stderr[number])
	}
	tail("", t.notices)
}
