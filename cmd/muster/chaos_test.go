package main

import (
	"errors"
	"strings"
	"testing"
)

func TestChaosRejectsBadArguments(t *testing.T) {
	// Should a check let its argument through, no cluster can be started.
	t.Setenv("PATH", "")
	for want, args := range map[string][]string{
		`unknown fault "flood"`:   {"--fault", "kill,flood"},
		"no fault is named":       {"--fault="},
		"--runs: 0 is not":        {"--runs", "0"},
		"--parallel: 9 is not":    {"--parallel", "9"},
		"name faults with":        {"kill"},
		"name one with --source":  {"--source", t.TempDir()},
		"see muster chaos --help": {"--seed", "-1"},
	} {
		root := rootCommand()
		root.SetArgs(append([]string{"chaos", "--out", t.TempDir()}, args...))
		if exit, _ := errors.AsType[exitError](root.Execute()); exit.code != 2 || !strings.Contains(exit.Error(), want) {
			t.Errorf("%v: got status %d and %q, want 2 and %q", args, exit.code, exit, want)
		}
	}
}

func TestChaosSaysWhatIsMissing(t *testing.T) {
	t.Setenv("PATH", "")
	root := rootCommand()
	root.SetArgs([]string{"chaos", "--out", t.TempDir()})
	root.SetErr(t.Output())
	if err := root.Execute(); err == nil || !strings.Contains(err.Error(), "the cluster needs go") {
		t.Errorf("got %v", err)
	}
}
