package main

import (
	"fmt"
	"log"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

func TestMain(m *testing.M) {
	if err := jobtest.Main(m, "."); err != nil {
		log.Fatal(err)
	}
}

func (s settings) args() []string {
	return []string{
		"-steps", strconv.Itoa(s.steps), "-batch", strconv.Itoa(s.batch), "-interval", strconv.Itoa(s.interval),
		"-workers", strconv.Itoa(s.maxWorkers), "-seed", fmt.Sprint(s.seed),
	}
}

// serial trains with no workers at all.
func (s settings) serial() *model {
	m := new(model)
	for range s.steps {
		m.descend(m.gradient(s, 0, 1), s.batch)
	}
	return m
}

func TestItLearns(t *testing.T) {
	s := settings{steps: 200, batch: 100, seed: 1}
	if before, after := new(model).accuracy(s.seed), s.serial().accuracy(s.seed); before > 0.6 || after < 0.97 {
		t.Errorf("the accuracy went from %v to %v", before, after)
	}
}

func TestAnyNumberOfWorkers(t *testing.T) {
	s := settings{steps: 25, batch: 5, interval: 10, maxWorkers: 8, seed: 2}
	for _, workers := range []int{1, 7} {
		t.Run(strconv.Itoa(workers), func(t *testing.T) {
			t.Parallel()
			result := jobtest.Start(t, jobtest.Spec{Ranks: workers, Args: s.args()}).MustSucceed()
			if want := s.serial().summary(s.seed); result.Stdout != want {
				t.Errorf("printed %q, want %q", result.Stdout, want)
			}
		})
	}
}

// In the end only newcomers are left, so the model must have passed to them.
func TestWorkersComeAndGo(t *testing.T) {
	for _, transport := range jobtest.Transports {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			s := settings{steps: math.MaxInt, batch: 50, interval: 5, maxWorkers: 3, seed: 3}
			job := jobtest.Start(t, jobtest.Spec{
				Ranks: 2, Transport: transport, Flags: []string{"--spares", "1", "--respawn", "2"},
				Args: s.args(), Watch: jobtest.Stderr,
			})
			job.Await("on 3 workers")
			for victim, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
				job.Signal(signal, victim)
				job.Await("lost 1")
				job.Await("on 3 workers")
			}
			job.Kill(2)
			job.Await("on 2 workers")
			job.Signal(syscall.SIGINT, 4)
			result := job.MustSucceed()

			if _, err := fmt.Sscanf(result.Stdout, "%d steps", &s.steps); err != nil {
				t.Fatalf("printed %q: %v", result.Stdout, err)
			}
			if want := s.serial().summary(s.seed); result.Stdout != want {
				t.Errorf("printed %q, want %q", result.Stdout, want)
			}
			if steps := reportedSteps(result.Stderr); !slices.IsSorted(append(steps, s.steps)) {
				t.Errorf("a step was undone:\n%s", result.Stderr)
			}
		})
	}
}

func TestALaterJobGoesOn(t *testing.T) {
	t.Parallel()
	s, stored := settings{steps: math.MaxInt, batch: 50, interval: 1, maxWorkers: 3, seed: 5}, []string{"--checkpoints", t.TempDir()}
	job := jobtest.Start(t, jobtest.Spec{Ranks: 3, Flags: stored, Args: s.args(), Watch: jobtest.Stderr})
	job.Await("on 3 workers")
	job.SignalLauncher(syscall.SIGTERM)
	first := job.MustRetire()
	last := slices.Max(reportedSteps(first.Stderr)) + 1 // they retire before they report it

	run := func(args ...string) jobtest.Result {
		return jobtest.Start(t, jobtest.Spec{Ranks: 2, Flags: stored, Args: append(s.args(), args...)}).Wait()
	}
	s.steps = last + 5
	for want, result := range map[string]jobtest.Result{
		"is of -seed 5 and -batch 50": run("-seed", "6"),
		"which is past -steps 0":      run("-steps", "0"),
	} {
		if result.ExitCode != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("want a failure with %q; got %+v", want, result)
		}
	}
	second, want := run(), s.serial().summary(s.seed)
	if first.Stdout+second.Stdout != want || !strings.Contains(second.Stderr, fmt.Sprintf("resuming from step %d of", last)) {
		t.Errorf("want %q, going on from step %d; got %+v and then %+v", want, last, first, second)
	}
}

func reportedSteps(stderr string) (steps []int) {
	for _, match := range regexp.MustCompile(`step (\d+)`).FindAllStringSubmatch(stderr, -1) {
		step, _ := strconv.Atoi(match[1])
		steps = append(steps, step)
	}
	return steps
}
