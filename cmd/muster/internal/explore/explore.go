// Package explore runs a job once for each message of each rank, kills that rank right after that message, and
// compares the run with one without faults. docs/explore.md describes its behaviour.
package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/answer"
	"github.com/muster-ft/muster/internal/tool/launch"
)

const (
	// firstLimit is that of a run without faults, whose time nothing predicts. Job.Timeout takes its place, but not
	// below leastFirstLimit: a limit that suits later runs may be too short for a cold start.
	firstLimit, leastFirstLimit = 10 * time.Minute, time.Minute
	// A run with a kill hangs once it has taken slowdown times as long, and slack besides. The slack outlasts the
	// 5 s after which a death ends a job whose errors are fatal.
	slowdown, slack = 5, 10 * time.Second
	// shownLines is how much of each stream a failure shows.
	shownLines = 5
	// listedPoints is the most that a line of the summary names.
	listedPoints  = 8
	progressEvery = 30 * time.Second
)

// Config describes an exploration.
type Config struct {
	// Job has Apps. Its Timeout says when a run hangs, and its OutputDir gets the output of those that fail.
	Job launch.Config
	// Input, if it is a regular file, is the standard input of each run.
	Input *os.File
	// Reset is a command for the shell, which precedes each run.
	Reset string

	Ranks, Messages Ranges
	// Sample, unless it is zero, is the most kill points to try.
	Sample, Seed int
	// At takes the place of all those.
	At        *settings.KillPoint
	KeepGoing bool

	Answer answer.Answer
	// Strict excuses no lost line.
	Strict bool

	Report io.Writer
	// Replay gives the command that repeats one kill.
	Replay func(settings.KillPoint) string
	// Ending is a buffered channel for launch.NotifyOfEnding.
	Ending <-chan os.Signal
}

type explorer struct {
	Config
	dir       string
	reference *trial // the run without faults

	passed                     int
	failed, unreached, excused []settings.KillPoint
}

// Run explores a job, and returns once all its processes and files are gone. Runs that fail show in the report and the
// exit code. An error means that the exploration could not be done.
func Run(ctx context.Context, cfg Config) (exitCode int, err error) {
	if storage.Scheme(launch.Checkpoints(cfg.Job.Env)) != "" {
		return launch.ExitUsage, errors.New("each run needs its own copy of the checkpoints: give --checkpoints a directory's path, or off")
	}
	e := &explorer{Config: cfg}
	if e.dir, err = os.MkdirTemp("", "muster-explore-"); err != nil {
		return launch.ExitFailed, err
	}
	defer func() { _ = os.RemoveAll(e.dir) }()
	e.dir, err = filepath.Abs(e.dir) // ranks may have another working directory
	if err == nil {
		err = e.explore(ctx)
	}
	if sig, ok := errors.AsType[interrupted](err); ok {
		return 128 + int(sig), err
	}
	if err != nil || len(e.failed) > 0 {
		return launch.ExitFailed, err
	}
	return 0, nil
}

func (e *explorer) explore(ctx context.Context) error {
	if err := e.interruptibly(ctx, e.build); err != nil {
		return err
	}
	if err := e.learn(ctx); err != nil {
		return err
	}
	points, all := e.killPoints(e.reference.tallies)
	if len(points) == 0 {
		return fmt.Errorf("--ranks and --messages leave none of the %d kill points", all)
	}
	limit := cmp.Or(e.Job.Timeout, (slowdown*e.reference.took + slack).Round(time.Second))
	e.announce(len(points), all, limit)
	var err error
	lastWord := time.Now()
	for done, kill := range points {
		if time.Since(lastWord) > progressEvery {
			lastWord = time.Now()
			fmt.Fprintf(e.Report, "Tried %d of %d.\n", done, len(points))
		}
		err = e.tryKill(ctx, kill, limit)
		if err != nil || len(e.failed) > 0 && !e.KeepGoing {
			break
		}
	}
	e.sumUp(len(points))
	if err == nil && len(e.unreached) == len(points) {
		return errors.New("no kill point was reached, so nothing was tested")
	}
	return err
}

// build makes the programs that are Go packages, once for all runs.
func (e *explorer) build(ctx context.Context) (err error) {
	e.Job.Apps = slices.Clone(e.Job.Apps)
	for i, app := range e.Job.Apps {
		dir := filepath.Join(e.dir, strconv.Itoa(i))
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		if e.Job.Apps[i].Program, err = launch.Executable(ctx, app.Program, dir); err != nil {
			return err
		}
	}
	return nil
}

// learn runs the job without faults, and then again, since a run that does not repeat itself is no measure of others.
func (e *explorer) learn(ctx context.Context) (err error) {
	limit := max(cmp.Or(e.Job.Timeout, firstLimit), leastFirstLimit)
	if e.reference, err = e.try(ctx, nil, limit); err != nil {
		return err
	}
	first := e.reference
	switch texts := e.differences(first, first.stdout); {
	case len(texts) > 0:
		first.show(e.Report, shownLines)
		return fmt.Errorf("the run without faults fails: %s", strings.Join(texts, "; "))
	case len(first.tallies) == 0:
		return errors.New("no process joined the job: the program must call MPI_Init or ft.Init of this version of Muster, and keep its environment")
	case first.messages() == 0:
		return errors.New("the ranks sent each other no message, so there is nothing to explore")
	}
	second, err := e.try(ctx, nil, limit)
	if err != nil {
		return err
	}
	const advice = "If it resumes from files that the last run wrote, remove them with --reset"
	if texts := e.differences(second, second.stdout); len(texts) > 0 {
		return fmt.Errorf("the run without faults does not repeat itself: the second time, %s. "+
			"Choose the lines that count with --compare or --ignore. %s", strings.Join(texts, "; "), advice)
	}
	if 2*second.messages() < first.messages() {
		fmt.Fprintf(e.Report, "The job sent %d messages, and the second time only %d. %s.\n", first.messages(), second.messages(), advice)
	}
	return nil
}

func (e *explorer) announce(chosen, all int, limit time.Duration) {
	fmt.Fprintf(e.Report, "Without faults the job takes %.2f s, and sends %s.\n", e.reference.took.Seconds(), count(int(e.reference.messages()), "message"))
	if e.Answer.Vacuous(e.reference.stdout) {
		fmt.Fprintln(e.Report, "It prints nothing on standard output that counts, so a wrong result shows only in its exit status.")
	}
	seed := ""
	if e.Sample > 0 && e.At == nil {
		seed = fmt.Sprint(", chosen with --seed ", e.Seed)
	}
	fmt.Fprintf(e.Report, "Trying %d of its %d kill points%s. A run hangs if it takes %v.\n", chosen, all, seed, limit)
}

func (e *explorer) tryKill(ctx context.Context, kill settings.KillPoint, limit time.Duration) error {
	t, err := e.try(ctx, &kill, limit)
	if err != nil {
		return err
	}
	if e.At != nil {
		t.show(e.Report, math.MaxInt)
	}
	switch texts, excused := e.judge(t, kill); {
	case len(texts) > 0:
		e.failed = append(e.failed, kill)
		return e.reportFailure(t, kill, texts)
	case !t.tallies[kill.Rank].Killed:
		e.unreached = append(e.unreached, kill)
	case excused:
		e.excused = append(e.excused, kill)
		fallthrough
	default:
		e.passed++
	}
	return nil
}

func (e *explorer) reportFailure(t *trial, kill settings.KillPoint, texts []string) error {
	what := fmt.Sprintf("killed after its message %d", kill.Message)
	if !t.tallies[kill.Rank].Killed {
		what = fmt.Sprintf("not killed, since it did not reach its message %d", kill.Message)
	} else if kill.Message == 0 {
		what = "killed before its first message"
	}
	fmt.Fprintf(e.Report, "\nFAIL %v: rank %d was %s\n  %s\n", kill, kill.Rank, what, strings.Join(texts, "\n  "))
	if e.At != nil {
		fmt.Fprintln(e.Report)
	} else {
		t.show(e.Report, shownLines)
		fmt.Fprintf(e.Report, "  To replay: %s\n\n", e.Replay(kill))
	}
	if e.Job.OutputDir == "" {
		return nil
	}
	kept := filepath.Join(e.Job.OutputDir, kill.String())
	if err := errors.Join(os.RemoveAll(kept), os.CopyFS(kept, os.DirFS(e.outputDir()))); err != nil {
		return fmt.Errorf("keep the run's output: %w", err)
	}
	return nil
}

func (e *explorer) sumUp(chosen int) {
	fmt.Fprintf(e.Report, "%d passed, %d failed, %d not reached, %d not tried.\n",
		e.passed, len(e.failed), len(e.unreached), chosen-e.passed-len(e.failed)-len(e.unreached))
	e.list("Failed", e.failed)
	e.list("Not reached, since the rank sent fewer messages that time", e.unreached)
	e.list("Passed without the victim's own lines, since it died too late for the others to know", e.excused)
}

func (e *explorer) list(title string, points []settings.KillPoint) {
	if len(points) == 0 {
		return
	}
	more := ""
	if len(points) > listedPoints {
		points, more = points[:listedPoints], fmt.Sprintf(" and %d more", len(points)-listedPoints)
	}
	fmt.Fprintf(e.Report, "%s: %s%s\n", title, strings.Trim(fmt.Sprint(points), "[]"), more)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
