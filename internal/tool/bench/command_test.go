package bench

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func buildCommand(t *testing.T, flags ...string) string {
	muster := filepath.Join(t.TempDir(), "muster")
	build := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", muster}, flags, []string{"../../../cmd/muster"})...)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return muster
}

func TestCommand(t *testing.T) {
	muster := buildCommand(t)

	t.Run("profiles", func(t *testing.T) {
		t.Parallel()
		dir := filepath.Join(t.TempDir(), "new")
		if rows := runTables(t, muster, append(strings.Fields("bench rate -g 8 -m 8:16 -H -t 8 -i 10 --cpuprofile"), dir)); len(rows) != 3 {
			t.Errorf("got %v, want rows for 8, 12 and 16 bytes", rows)
		}
		for _, name := range []string{"rate-0.pprof", "rate-1.pprof"} {
			if profile, err := os.ReadFile(filepath.Join(dir, name)); len(profile) == 0 {
				t.Errorf("%s is empty: %v", name, err)
			}
		}
	})

	// The labels are message sizes, and for atomic, agree and recovery the number of ranks.
	for line, want := range map[string][]int{
		"bench latency recovery -m 8:16":                                     {8, 16, 4},
		"bench bandwidth allreduce -n 3 -m 256K:256K --alloc":                {256 << 10, 256 << 10},
		"run -n 3 --transport shm MUSTER bench -m 8:8":                       {8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 3, 3, 8, 8, 8, 8, 8, 3},
		"run -n 3 MUSTER bench rate ring column bcast put --osu -m 96:96":    {96, 96, 96, 96, 96},
		"bench save replace -n 3 -m 1M:1M":                                   {1 << 20, 3},
		"run -n 2 MUSTER bench rate agree recovery -m 64:64 --transport tcp": {64, 2, 2},
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			expectRows(t, muster, line, want)
		})
	}
}

func expectRows(t *testing.T, muster, line string, want []int) {
	args := strings.Fields(line + " -i 3 -x 1 -d 6")
	if i := slices.Index(args, "MUSTER"); i >= 0 {
		args[i] = muster
	}
	var labels []int
	for _, row := range runTables(t, muster, args) {
		labels = append(labels, row.Label)
		if row.Values[len(row.Values)-1] <= 0 {
			t.Errorf("nothing was measured in %v", row)
		}
	}
	if !slices.Equal(labels, want) {
		t.Errorf("got rows %v, want %v", labels, want)
	}
}

func runTables(t *testing.T, program string, args []string) []Row {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr, cmd.WaitDelay = &stderr, 5*time.Second
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, stdout, &stderr)
	}
	rows, err := ParseRows(string(stdout))
	if err != nil {
		t.Fatal(err)
	}
	return rows
}
