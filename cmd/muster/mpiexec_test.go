package main

import (
	"strings"
	"testing"
)

func TestMpiexecKnowsItsName(t *testing.T) {
	t.Parallel()
	w := prepare(t, "-np 1 -l --oversubscribe -genv WORD hello --grace 1s", "cat", ":", "-n", "2", "sh", "-c", "echo $WORD $MUSTER_APPNUM")
	w.Args, w.Stdin = append([]string{mpirunName}, w.Args[2:]...), strings.NewReader("typed\n")
	w.begin().ends(0, "[0] typed\n", "[1] hello 1\n", "[2] hello 1\n")
}

func TestMpiexecAnswersQuestions(t *testing.T) {
	for args, want := range map[string]string{"--version": "mpiexec (Muster) ", "-h": "-genv VAR VALUE"} {
		if got, err := answerTo("mpiexec", args); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s: got %q and %v, want %q", args, got, err, want)
		}
	}
	if _, err := answerTo("mpiexec", "--kill", "soon", "true"); err == nil || !strings.Contains(err.Error(), "RANK@DELAY") {
		t.Errorf("a bad flag of run's gave %v", err)
	}
}
