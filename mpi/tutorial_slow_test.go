//go:build slow

package mpi

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var timedSignal = regexp.MustCompile(` --(kill|term) (\S+)`)

// untimed gives a job's signals at a step, since a delay would depend on the machine's speed, and makes the job short.
func untimed(command, injector string) []string {
	var faults []string
	for _, match := range timedSignal.FindAllStringSubmatch(command, -1) {
		for target := range strings.SplitSeq(match[2], ",") {
			rank, _, _ := strings.Cut(target, "@")
			faults = append(faults, strings.ToUpper(match[1][:1])+rank+"@150")
		}
	}
	words := strings.Fields(timedSignal.ReplaceAllString(command, ""))
	return slices.Concat(words[:1], injection(injector, strings.Join(faults, " ")), words[1:], []string{strconv.Itoa(stencilSteps)})
}

// The commands run in the page's order. Each prints at least what is shown, and fails if that has "..." or "unfinished".
func TestSlowTheTutorialsCommandsPrintWhatIsShown(t *testing.T) {
	t.Parallel()
	dir, injector, result := t.TempDir(), buildInjector(t), inTutorial(t, `(?m)^checksum .*\n`)[0][0]
	if err := os.CopyFS(dir, os.DirFS("examples/stencil")); err != nil {
		t.Fatal(err)
	}
	run := func(words []string, status int, said ...string) {
		t.Helper()
		command := installed(t, words[0], words[1:]...)
		command.Dir = dir
		wantEnding(t, command, status, said...)
	}
	for _, match := range inTutorial(t, "(?m)^\\$ (.*)\n((?:[^$`].*\n)*)") {
		words, status := strings.Fields(match[1]), 0
		shown, _, killed := strings.Cut(strings.ReplaceAll(match[2], result, serialResult(stencilSteps)), "...\n")
		if words[0] == "mpiexec" {
			words = untimed(match[1], injector)
		}
		if words[0] == "muster" {
			shown = ", 0 failed" // ranks that race may not reach a kill point
		}
		if killed {
			status = 137
		} else if strings.Contains(shown, "unfinished") {
			status = 143
		}
		run(words, status, slices.Collect(strings.Lines(shown))...)
	}
	run([]string{"mpiexec", "-n", "1", "./plain"}, 0, result)
}
