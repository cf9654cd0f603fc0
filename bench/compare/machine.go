package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// describeRun opens the report with what a reader needs to repeat it.
func describeRun(ctx context.Context, l *lab, columns []column, rounds int) string {
	versions := []string{"Linux " + readText("/proc/sys/kernel/osrelease"), runtime.Version()}
	describe := exec.CommandContext(ctx, "git", "describe", "--always", "--dirty")
	describe.Dir = l.module
	if commit, err := output(describe); err == nil {
		versions = append(versions, "Muster "+strings.TrimSpace(commit))
	}
	for _, c := range columns {
		if strings.Contains(c.title, "MPI") {
			versions = append(versions, c.title)
		}
	}
	text := fmt.Sprintf(`- Hardware: %s
- Software: %s
- Command: `+"`%s`"+`

Figures are medians of %d interleaved rounds, with (max - min) / median in brackets. Peers other than ob1, and all peers
in a sweep, run in every other round. A ratio is Muster's time divided by the other's: below 1, Muster is faster.
It is the median of the ratios within each round, and its range runs from the lowest of those to the highest.
Rows have 2 ranks on shared memory unless their names say otherwise.
`, describeHardware(), strings.Join(versions, "; "), commandLine(), rounds)
	if slices.ContainsFunc(columns, func(c column) bool { return c.name == mpich{}.name() }) {
		text += fmt.Sprintf("MPICH never yields a core, so it runs at most %d iterations where ranks outnumber cores.\n", mpichCrowdedIterations)
	}
	return text
}

func describeHardware() string {
	text := fmt.Sprintf("%d CPUs, %s (%s", runtime.NumCPU(), cmp.Or(procField("/proc/cpuinfo", "model name"), "unnamed"), runtime.GOARCH)
	flags := strings.Fields(procField("/proc/cpuinfo", "flags"))
	for _, feature := range [][2]string{{"avx2", "AVX2"}, {"avx512f", "AVX-512"}, {"hypervisor", "virtual"}} {
		if slices.Contains(flags, feature[0]) {
			text += ", " + feature[1]
		}
	}
	text += ")"
	if kib, err := strconv.ParseFloat(strings.TrimSuffix(procField("/proc/meminfo", "MemTotal"), " kB"), 64); err == nil {
		text += fmt.Sprintf(", %.0f GiB of memory", kib/(1<<20))
	}
	return text
}

func commandLine() string {
	line := "go run ./bench/compare"
	for _, arg := range os.Args[1:] {
		if arg == "" || strings.ContainsAny(arg, ` |*?$()[]\`) {
			arg = "'" + arg + "'"
		}
		line += " " + arg
	}
	return line
}

// readText gives nothing for a file that cannot be read: the description is only a courtesy.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

func procField(path, name string) string {
	for line := range strings.Lines(readText(path)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
