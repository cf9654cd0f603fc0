package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

// buildCounting builds a heat that prints how many rows it relaxes, each time. A checksum cannot show that
// a step was computed and thrown away.
func buildCounting(t *testing.T) (executable string) {
	source, err := os.ReadFile("jacobi.go")
	if err != nil {
		t.Fatal(err)
	}
	const relax = "func relax(next, band []float64, fixed []bool, w int) {"
	counting := strings.NewReplacer(`import (`, `import ("fmt"`, relax, relax+`fmt.Println("rows", len(band)/w-2)`)
	return jobtest.BuildWith(t, map[string]string{"jacobi.go": counting.Replace(string(source))})
}

// takeRows removes the counts from a job's output, and returns their sum.
func takeRows(result *jobtest.Result) (rows int) {
	rest := ""
	for line := range strings.Lines(result.Stdout) {
		if count, ok := strings.CutPrefix(line, "rows "); ok {
			n, _ := strconv.Atoi(strings.TrimSpace(count)) // a bad one spoils the sum
			rows += n
		} else {
			rest += line
		}
	}
	result.Stdout = rest
	return rows
}

func TestRetiringRepeatsNoStep(t *testing.T) {
	t.Parallel()
	program, rowsPerStep := buildCounting(t), chatty.height-2

	t.Run("three of four", func(t *testing.T) {
		t.Parallel()
		picture := filepath.Join(t.TempDir(), "heat.png")
		job := jobtest.Start(t, jobtest.Spec{Program: program, Ranks: 4, Args: chatty.args(picture), Watch: jobtest.Stderr})
		job.Await("on 4 ranks")
		job.Signal(syscall.SIGTERM, 0, 1, 3)
		job.Await("on 1 ranks")
		result := job.MustSucceed()
		if rows := takeRows(&result); rows != chatty.steps*rowsPerStep {
			t.Errorf("%d rows were relaxed, want %d", rows, chatty.steps*rowsPerStep)
		}
		chatty.check(t, result, picture)
		if strings.Count(result.Stderr, "left the job") != 3 || strings.Contains(result.Stderr, "failed") || strings.Contains(result.Stderr, "loss") {
			t.Errorf("want three ranks to leave, and none to fail:\n%s", result.Stderr)
		}
	})

	t.Run("the whole job", func(t *testing.T) {
		t.Parallel()
		picture, stored := filepath.Join(t.TempDir(), "heat.png"), []string{"--checkpoints", t.TempDir()}
		spec := jobtest.Spec{Program: program, Ranks: 4, Flags: append(stored, "--spares", "1"), Args: chatty.args(picture), Watch: jobtest.Stderr}
		job := jobtest.Start(t, spec)
		job.Await("on 4 ranks")
		job.SignalLauncher(syscall.SIGTERM)
		first := job.MustRetire()
		before := takeRows(&first)

		second := jobtest.Start(t, jobtest.Spec{Program: program, Ranks: 3, Flags: stored, Args: spec.Args}).MustSucceed()
		if want := fmt.Sprintf("resuming from step %d of an earlier job", before/rowsPerStep); !strings.Contains(second.Stderr, want) {
			t.Errorf("%q is not in\n%s", want, second.Stderr)
		}
		if after := takeRows(&second); before+after != chatty.steps*rowsPerStep {
			t.Errorf("%d and %d rows were relaxed, want %d in all", before, after, chatty.steps*rowsPerStep)
		}
		second.Stdout = first.Stdout + second.Stdout
		chatty.check(t, second, picture)
	})
}

// The first two jobs have no end of their own, so they cannot finish ahead of the test.
func TestOnePlateThroughEverything(t *testing.T) {
	t.Parallel()
	p, dir := problem{width: 121, height: 95, steps: math.MaxInt, interval: 1}, t.TempDir()
	picture := filepath.Join(t.TempDir(), "heat.png")
	start := func(ranks int, flags string, args ...string) *jobtest.Job {
		return jobtest.Start(t, jobtest.Spec{
			Ranks: ranks, Flags: append(strings.Fields(flags), "--checkpoints", dir), Args: append(p.args(picture), args...), Watch: jobtest.Stderr,
		})
	}

	job := start(3, "--respawn 2")
	job.Await("on 3 ranks")
	job.Kill(1)
	job.Await("recovered from the loss of ranks [1]: 3 left")
	// The spare starts only once the rank has left, so it finds a smaller job that has to grow back.
	job.Signal(syscall.SIGTERM, 0)
	job.Await(": 3 ranks go on")
	job.Kill(2)
	job.Await("on 2 ranks")
	jobtest.AwaitVersion(t, dir)
	job.Crash(3, 4)

	job = start(2, "--spares 2", "-max-ranks", "4")
	job.Await("of an earlier job")
	line := job.Await("on 4 ranks")
	// The launcher is not told, and must still see that the work is unfinished.
	job.Signal(syscall.SIGTERM, 0, 1, 2, 3)
	steps := strings.Split(job.MustRetire().Stderr, "heat: step ")
	if _, err := fmt.Sscan(steps[len(steps)-1], &p.steps); err != nil {
		t.Fatalf("no step after %q: %v", line, err)
	}

	early := p.answer()
	if p.steps += 5; p.answer() == early {
		t.Fatalf("the plate has converged by step %d, so its checksum shows little", p.steps)
	}
	p.check(t, start(5, "").MustSucceed(), picture)
}

func TestACheckpointOfAnotherProblemIsRefused(t *testing.T) {
	t.Parallel()
	picture, stored := filepath.Join(t.TempDir(), "heat.png"), []string{"--checkpoints", t.TempDir()}
	run := func(width, height, steps int) jobtest.Result {
		p := problem{width: width, height: height, steps: steps, interval: 5}
		return jobtest.Start(t, jobtest.Spec{Ranks: 1, Flags: stored, Args: p.args(picture)}).Wait()
	}
	first := run(9, 12, 10)
	for want, result := range map[string]jobtest.Result{
		`"plate" was saved with the shape [12 9], not [9 12]`: run(12, 9, 10),
		"of step 10, which is past -steps 9":                  run(9, 12, 9),
	} {
		if result.ExitCode != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("want a failure with %q; got %+v", want, result)
		}
	}
	if again := run(9, 12, 10); again.Stdout == "" || again.Stdout != first.Stdout || !strings.Contains(again.Stderr, "resuming from step 10") {
		t.Errorf("the refusals did not leave the checkpoint as it was: %+v", again)
	}
}
