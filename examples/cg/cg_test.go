package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

func TestMain(m *testing.M) {
	if err := jobtest.Main(m, "."); err != nil {
		log.Fatal(err)
	}
}

// chatty prints some pages of progress, so that a watched job cannot finish ahead of the test, and is far
// from converging, so that a lost iteration shows.
var (
	chatty       = problem{Shape: [3]int{10, 11, 13}, Contrast: 1e9, Tolerance: 1e-10, Steps: os.Getpagesize() / 8}
	chattyAnswer = sync.OnceValue(chatty.answer)
)

func (p problem) args(more ...string) []string {
	return append(strings.Fields(fmt.Sprintf("-depth %d -height %d -width %d -contrast %v -tolerance %v -steps %d -checkpoint 1",
		p.Shape[0], p.Shape[1], p.Shape[2], p.Contrast, p.Tolerance, p.Steps)), more...)
}

// watch starts chatty, and returns once it has made a checkpoint.
func watch(t *testing.T, spec jobtest.Spec) *jobtest.Job {
	t.Helper()
	spec.Args, spec.Watch = chatty.args(spec.Args...), jobtest.Stderr
	job := jobtest.Start(t, spec)
	job.Await("iteration 2 on")
	return job
}

// awaitRanks returns once the job has made a checkpoint on so many ranks.
func awaitRanks(job *jobtest.Job, ranks int) {
	job.Await(fmt.Sprintf("with %d ranks", ranks))
	job.Await(fmt.Sprintf("on %d ranks", ranks))
	job.Await(fmt.Sprintf("on %d ranks", ranks))
}

func finish(t *testing.T, job *jobtest.Job) (logged string) {
	t.Helper()
	result := job.MustSucceed()
	if result.Stdout != chattyAnswer() {
		t.Errorf("printed %q, want %q:\n%s", result.Stdout, chattyAnswer(), result.Stderr)
	}
	return result.Stderr
}

var progress = regexp.MustCompile(`iteration (\d+) on`)

// checkEachIterationOnce is for a job that reports them all.
func checkEachIterationOnce(t *testing.T, logged string, steps int) {
	t.Helper()
	seen := map[string]int{}
	for _, match := range progress.FindAllStringSubmatch(logged, -1) {
		seen[match[1]]++
	}
	for step := 1; step <= steps; step++ {
		if n := seen[strconv.Itoa(step)]; n != 1 {
			t.Fatalf("iteration %d was made %d times:\n%s", step, n, logged)
		}
	}
}

func checkOneBeginning(t *testing.T, logged string) {
	t.Helper()
	if n := strings.Count(logged, "starting from iteration 0 "); n != 1 {
		t.Errorf("the work began %d times:\n%s", n, logged)
	}
}

func TestChecksumTellsOneIterationFromTheNext(t *testing.T) {
	t.Parallel()
	shorter := chatty
	shorter.Steps--
	if shorter.answer() == chattyAnswer() {
		t.Error("the test problem has converged, so it cannot reveal a lost iteration")
	}
}

func TestDeaths(t *testing.T) {
	for name, test := range map[string]struct {
		spec  jobtest.Spec
		waves [][]int
	}{
		"three at once": {jobtest.Spec{Ranks: 4, Transport: "tcp"}, [][]int{{0, 1, 3}}},
		"with parity":   {jobtest.Spec{Ranks: 6, Args: []string{"-parity", "2"}}, [][]int{{0, 4}, {2}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job, alive := watch(t, test.spec), test.spec.Ranks
			for _, victims := range test.waves {
				job.Kill(victims...)
				alive -= len(victims)
				awaitRanks(job, alive)
			}
			checkOneBeginning(t, finish(t, job))
		})
	}
}

func TestThreeOfFourRetire(t *testing.T) {
	t.Parallel()
	job := watch(t, jobtest.Spec{Ranks: 4, Args: []string{"-parity", "1"}})
	job.Signal(syscall.SIGTERM, 0, 1, 3)
	awaitRanks(job, 1)
	checkEachIterationOnce(t, finish(t, job), chatty.Steps)
}

func TestGrowingIntoSpares(t *testing.T) {
	t.Parallel()
	job := jobtest.Start(t, jobtest.Spec{Ranks: 2, Flags: []string{"--spares", "3"}, Args: chatty.args("-max-ranks", "4"), Watch: jobtest.Stderr})
	awaitRanks(job, 4)
	logged := finish(t, job)
	checkEachIterationOnce(t, logged, chatty.Steps)
	if strings.Contains(logged, "5 ranks") {
		t.Errorf("it grew past -max-ranks:\n%s", logged)
	}
}

func TestAWaitingSpareEndsOnSIGTERM(t *testing.T) {
	t.Parallel()
	job := watch(t, jobtest.Spec{Ranks: 2, Flags: []string{"--spares", "1"}, Args: []string{"-max-ranks", "2"}})
	job.AwaitInit(2)
	job.Signal(syscall.SIGTERM, 2)
	job.Await("a spare stops waiting")
	if logged := finish(t, job); strings.Contains(logged, "exit status") {
		t.Errorf("the spare did not exit with 0:\n%s", logged)
	}
}

func TestARespawnTakesThePlaceOfTheDead(t *testing.T) {
	t.Parallel()
	job := watch(t, jobtest.Spec{Ranks: 3, Flags: []string{"--respawn", "1"}})
	job.Kill(0)
	awaitRanks(job, 3)
	checkOneBeginning(t, finish(t, job))
}

// stored is a job that keeps its checkpoints in dir.
func stored(dir string, ranks int, args ...string) jobtest.Spec {
	return jobtest.Spec{Ranks: ranks, Flags: []string{"--checkpoints", dir, "--checkpoint-every", "1h"}, Args: args}
}

func TestAllRetireAndAnotherJobGoesOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	job := watch(t, stored(dir, 4))
	job.Signal(syscall.SIGTERM, 0, 1, 2, 3)
	first := job.Wait()
	if first.ExitCode != unfinished || first.Stdout != "" {
		t.Fatalf("want status %d and no checksum, got %+v", unfinished, first)
	}
	for words, other := range map[string][]string{"is of another problem": {"-contrast", "2"}, "shape": {"-width", "12"}} {
		result := jobtest.Start(t, stored(dir, 2, chatty.args(other...)...)).Wait()
		if result.ExitCode != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, words) {
			t.Errorf("with %v, want a refusal that says %q; got %+v", other, words, result)
		}
	}
	second := finish(t, jobtest.Start(t, stored(dir, 3, chatty.args()...)))
	checkEachIterationOnce(t, first.Stderr+second, chatty.Steps)
}

func TestAllAreKilledAndAnotherJobGoesOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	job := watch(t, stored(dir, 3))
	jobtest.AwaitVersion(t, dir)
	job.Kill(0, 1, 2)
	first := job.Wait()
	if first.ExitCode == 0 || first.Stdout != "" {
		t.Fatalf("want a failure and no checksum, got %+v", first)
	}
	checkOneBeginning(t, first.Stderr+finish(t, jobtest.Start(t, stored(dir, 5, chatty.args()...))))
}
