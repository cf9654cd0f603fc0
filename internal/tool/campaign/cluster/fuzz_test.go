package cluster

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/tool/bench"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
	"github.com/muster-ft/muster/internal/tool/campaign/history/historytest"
	"github.com/muster-ft/muster/internal/tool/campaign/solver"
)

// FuzzOutput reads one text as the output of each program that the tools listen to.
func FuzzOutput(f *testing.F) {
	good := historytest.Isolation()
	seen := map[history.Kind]bool{}
	for _, e := range good.Events {
		if line, _ := json.Marshal(e); !seen[e.Kind] {
			f.Add(string(line) + "\n")
		}
		seen[e.Kind] = true
	}
	f.Add("\tlibc.so.6 => /lib/libc.so.6 (0x7f)\n\t/lib64/ld.so.2 (0x7f)\n\tlinux-vdso.so.1 (0x7f)\n")
	f.Add(solver.Finished + solver.State{Step: 9, Checksum: 0xab}.String())
	f.Add(solver.Report{Epoch: 1, Rank: 2, Size: 3, PID: 4}.String() + "\n")
	f.Add("# Size  Latency\n8  0.25 1e3\n")
	f.Fuzz(func(t *testing.T, text string) {
		checkEvents(t, *good, text)
		files := contents{}
		_ = files.addLibraries(text) // what it added before an error must be sound too
		for target := range files {
			if !filepath.IsAbs(target) {
				t.Fatalf("%q puts a library at %q", text, target)
			}
		}
		if state, err := solver.ParseFinished(text); err == nil {
			if again, err := solver.ParseFinished(solver.Finished + state.String()); err != nil || again != state {
				t.Fatalf("%v came back as %v, %v", state, again, err)
			}
		}
		for _, r := range solver.ParseReports(text) {
			if again := solver.ParseReports(fmt.Sprintln(r)); !slices.Equal(again, []solver.Report{r}) {
				t.Fatalf("%v came back as %v", r, again)
			}
		}
		if rows, _ := bench.ParseRows(text); slices.ContainsFunc(rows, func(r bench.Row) bool { return len(r.Values) == 0 }) {
			t.Fatalf("%q gave the rows %v", text, rows)
		}
	})
}

// checkEvents adds what a rank printed to a good history. Whatever is not an event must fail the run.
func checkEvents(t *testing.T, h history.History, text string) {
	var job Job
	job.collect(0, strings.NewReader(text))
	if len(job.Events()) == 0 && strings.TrimSpace(text) != "" {
		t.Fatalf("%q left no trace", text)
	}
	h.Events = slices.Concat(h.Events, job.Events())
	crashed := slices.ContainsFunc(job.Events(), func(e history.Event) bool { return e.Kind == history.Crashed })
	if violations := h.Check(); crashed && len(violations) == 0 {
		t.Fatalf("a run passed in which a rank printed %q", text)
	}
}
