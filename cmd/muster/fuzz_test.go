package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/bench"
	"github.com/muster-ft/muster/internal/tool/campaign/nemesis"
)

// FuzzFlags reads one text as the value of each kind of flag, and as a command line. It runs no command.
func FuzzFlags(f *testing.F) {
	for _, text := range []string{
		" 010", "0x2a", "1m30", "4K:1 MiB", "2@1s, 0@1:00:00", "'a name'", "A=b", "MUSTER_SIZE=2", "MUSTER_JOB='j'", "Kill_Many,long",
		"run -np 2 -x A=b --kill=1@1s -tag-output prog -n 3", "run -bind-to core", "bench latency -m 1:4K", "chaos -seed 1 -- -runs",
	} {
		f.Add(text)
	}
	root := rootCommand()
	f.Fuzz(func(t *testing.T, text string) {
		checkFlagValue[count](t, text)
		checkFlagValue[seed](t, text)
		checkFlagValue[bench.SizeRange](t, text)
		if d := new(duration); d.Set(text) == nil && *d < 0 {
			t.Fatalf("%q gave the duration %v", text, d)
		}
		if faults, err := appendFaults(nil, []string{text}, syscall.SIGKILL); err == nil && len(faults) != strings.Count(text, "@") {
			t.Fatalf("%q gave the faults %v", text, faults)
		}
		if name, err := parseJobName(text); err == nil && (name == "" || settings.Unquote(name) != name) {
			t.Fatalf("%q gave the name %q, which a rank would read as another", text, name)
		}
		if scenarios, err := nemesis.Select(settings.List(text)); err == nil && len(scenarios) < len(settings.List(text)) {
			t.Fatalf("%q chose only %d faults", text, len(scenarios))
		}
		entry, _ := containerVariable(text)
		var entries []string
		if !strings.Contains(text, "ETCDCTL_") { // which would be set in this process
			entries, _ = applyExports(runCommand(), []string{text}, 2)
		}
		for _, entry := range append(entries, entry) {
			if strings.HasPrefix(entry, "=") || strings.HasPrefix(entry, "MUSTER_RANK=") {
				t.Fatalf("%q gave the ranks %q", text, entry)
			}
		}
		words := strings.Split(text, " ")
		sameButForDashes := func(a, b string) bool { return strings.TrimLeft(a, "-") == strings.TrimLeft(b, "-") }
		if args, err := readAsMpirun(root, words); err == nil && !slices.EqualFunc(args, words, sameButForDashes) {
			t.Fatalf("%q became %q", words, args)
		}
	})
}

// checkFlagValue wants a flag to read what it prints, as in the command that replays a run.
func checkFlagValue[T comparable, P interface {
	*T
	fmt.Stringer
	Set(string) error
}](t *testing.T, text string) {
	t.Helper()
	var value, again T
	if P(&value).Set(text) != nil {
		return
	}
	if err := P(&again).Set(P(&value).String()); err != nil || again != value {
		t.Fatalf("%q gave %v, which came back as %v, %v", text, value, again, err)
	}
}
