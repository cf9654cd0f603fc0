package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A set is a group of rows with a section of its own in the report.
type set string

const (
	targets    set = "targets"    // judged against Open MPI with ob1
	namespaces set = "namespaces" // the same, with each rank in a network namespace of its own
	scaling    set = "scaling"    // judged against a plain row of Muster's own
	sweep      set = "sweep"      // latency at every size, checked for cliffs
	others     set = "others"
	libmpi     set = "libmpi" // the C library, judged against Open MPI with ob1
)

var allSets = []set{targets, namespaces, scaling, sweep, others, libmpi}

const sweepBytes = 64 << 20

var allRows = slices.Concat(traffic(targets, "shm", 0.8), traffic(targets, "tcp", 0.9), traffic(namespaces, "veth", 1), otherRows, libraryRows)

// patterns are the traffic of applications. Their iterations are for shared memory, and then for sockets.
var patterns = []struct {
	name, benchmark string
	bytes           int // that a rank sends in all
	two, eight      [2]int
}{
	{"ring-4K", "ring", 4 << 10, [2]int{100000, 15000}, [2]int{10000, 3000}},
	{"ring-256K", "ring", 256 << 10, [2]int{8000, 2000}, [2]int{1500, 400}},
	{"column-32K", "column", 32 << 10, [2]int{8000, 4000}, [2]int{1500, 700}},
	{"allreduce-64B", "allreduce", 64, [2]int{300000, 15000}, [2]int{4000, 1000}},
	{"allreduce-64K", "allreduce", 64 << 10, [2]int{12000, 3000}, [2]int{1000, 300}},
	{"allreduce-4M", "allreduce", 4 << 20, [2]int{300, 120}, [2]int{40, 20}},
	{"alltoall-1M", "alltoall", 1 << 20, [2]int{2500, 1000}, [2]int{400, 100}},
	{"bcast-1M", "bcast", 1 << 20, [2]int{2500, 1000}, [2]int{500, 150}},
	{"latency-8B", "latency", 8, [2]int{300000, 15000}, [2]int{}},
	{"latency-1K", "latency", 1 << 10, [2]int{200000, 15000}, [2]int{}},
	{"latency-64K", "latency", 64 << 10, [2]int{12000, 4000}, [2]int{}},
	{"latency-1M", "latency", 1 << 20, [2]int{1500, 600}, [2]int{}},
}

// traffic gives the rows of every pattern on one transport.
func traffic(s set, transport string, target float64) (rows []row) {
	medium := 1
	if transport == "shm" {
		medium = 0
	}
	for _, p := range patterns {
		r := row{set: s, name: transport + "-" + p.name, benchmark: p.benchmark, transport: transport, target: target}
		if p.benchmark == "latency" && p.bytes <= 1<<10 {
			r.target = max(target, 0.9)
		}
		add := func(suffix string, ranks, iterations int) {
			r := r
			r.name, r.ranks, r.bytes, r.iterations = r.name+suffix, ranks, p.bytes, iterations
			if p.benchmark == "alltoall" {
				r.bytes /= ranks
			}
			if iterations > 0 {
				rows = append(rows, r)
			}
		}
		add("", 2, p.two[medium])
		add("-n8", 8, p.eight[medium])
	}
	return rows
}

var otherRows = []row{
	{set: targets, name: "put-8B", benchmark: "put", transport: "shm", ranks: 2, bytes: 8, iterations: 150000, target: 1},
	{set: targets, name: "get-8B", benchmark: "get", transport: "shm", ranks: 2, bytes: 8, iterations: 150000, target: 1},
	{set: targets, name: "atomic", benchmark: "atomic", transport: "shm", ranks: 2, iterations: 150000, target: 1},
	{set: targets, name: "put-8B-alloc", benchmark: "put", transport: "shm", ranks: 2, bytes: 8, iterations: 2000000, alloc: true, target: 2},
	{set: targets, name: "get-8B-alloc", benchmark: "get", transport: "shm", ranks: 2, bytes: 8, iterations: 2000000, alloc: true, target: 2},
	{set: targets, name: "atomic-alloc", benchmark: "atomic", transport: "shm", ranks: 2, iterations: 2000000, alloc: true, target: 2},
	{set: targets, name: "shm-trickle", benchmark: "trickle", transport: "shm", ranks: 2, bytes: 8, iterations: 100, target: 0.3},
	{set: targets, name: "tcp-trickle", benchmark: "trickle", transport: "tcp", ranks: 2, bytes: 8, iterations: 100, target: 0.3},
	{set: targets, name: "shm-recovery-n8", benchmark: "recovery", transport: "shm", ranks: 8, jobs: 2, target: 0.5},
	{set: targets, name: "tcp-recovery-n8", benchmark: "recovery", transport: "tcp", ranks: 8, jobs: 2, target: 0.5},
	{set: targets, name: "launch-n4", benchmark: emptyJob, transport: "shm", ranks: 4, jobs: 2, target: 0.5},

	{set: others, name: "shm-rate-8B", benchmark: "rate", transport: "shm", ranks: 2, bytes: 8, iterations: 32000},
	{set: scaling, name: "shm-rate-8B-g8", benchmark: "rate", transport: "shm", ranks: 2, bytes: 8, iterations: 4000, goroutines: 8, baseline: "shm-rate-8B", target: 2},
	{set: others, name: "tcp-rate-8B", benchmark: "rate", transport: "tcp", ranks: 2, bytes: 8, iterations: 1600},
	{set: scaling, name: "tcp-rate-8B-g8", benchmark: "rate", transport: "tcp", ranks: 2, bytes: 8, iterations: 200, goroutines: 8, baseline: "tcp-rate-8B", target: 2},
	{set: scaling, name: "shm-latency-8B-n64", benchmark: "latency", transport: "shm", ranks: 64, bytes: 8, iterations: 300000, baseline: "shm-latency-8B", target: 1.25},
	{set: scaling, name: "tcp-latency-8B-n64", benchmark: "latency", transport: "tcp", ranks: 64, bytes: 8, iterations: 15000, baseline: "tcp-latency-8B", target: 1.25},

	{set: sweep, name: "shm-sweep", benchmark: "latency", transport: "shm", ranks: 2, bytes: sweepBytes, iterations: 12000, taper: 4 << 10},
	{set: sweep, name: "tcp-sweep", benchmark: "latency", transport: "tcp", ranks: 2, bytes: sweepBytes, iterations: 600, taper: 64 << 10},

	{set: others, name: "shm-stream-4M", benchmark: "bandwidth", transport: "shm", ranks: 2, bytes: 4 << 20, iterations: 150},
	{set: others, name: "tcp-stream-4M", benchmark: "bandwidth", transport: "tcp", ranks: 2, bytes: 4 << 20, iterations: 60},
	{set: others, name: "shm-latency-1M-alloc", benchmark: "latency", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 1500, alloc: true},
	{set: others, name: "agree-n8", benchmark: "agree", transport: "shm", ranks: 8, iterations: 2500},
	{set: others, name: "bcast-8B-n8", benchmark: "bcast", transport: "shm", ranks: 8, bytes: 8, iterations: 3000},
	{set: others, name: "allgather-8B-n8", benchmark: "allgather", transport: "shm", ranks: 8, bytes: 8, iterations: 5000},
	{set: others, name: "allgather-128K-n8", benchmark: "allgather", transport: "shm", ranks: 8, bytes: 128 << 10, iterations: 400},
	{set: others, name: "alltoall-8B-n8", benchmark: "alltoall", transport: "shm", ranks: 8, bytes: 8, iterations: 5000},
	{set: others, name: "overlap-16M-computing", benchmark: "overlap", transport: "shm", ranks: 2, bytes: 16 << 20, iterations: 20, column: 2},
	{set: others, name: "overlap-16M-sleeping", benchmark: "overlap", transport: "shm", ranks: 2, bytes: 16 << 20, iterations: 20, column: 1},
	{set: others, name: "put-1M", benchmark: "put", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 4000},
	{set: others, name: "get-1M-alloc", benchmark: "get", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 4000, alloc: true},
}

// selectRows returns the rows of the listed sets whose names match pattern, and their baselines.
func selectRows(sets, pattern string) ([]row, error) {
	matcher, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	chosen, err := parseSets(sets)
	if err != nil {
		return nil, err
	}
	wanted := map[string]bool{}
	for _, r := range allRows {
		if slices.Contains(chosen, r.set) && matcher.MatchString(r.name) {
			wanted[r.name], wanted[r.baseline] = true, true
		}
	}
	var rows []row
	for _, r := range allRows {
		if wanted[r.name] {
			r.onlyBaseline = !slices.Contains(chosen, r.set) || !matcher.MatchString(r.name)
			rows = append(rows, r)
		}
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("no row of %s matches %q: -sets all -list shows their names", sets, pattern)
	}
	return rows, nil
}

func parseSets(list string) ([]set, error) {
	if list == "all" {
		return allSets, nil
	}
	var sets []set
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(allSets, set(name)) {
			return nil, fmt.Errorf("unknown set %q: choose from %v, or all", name, allSets)
		}
		sets = append(sets, set(name))
	}
	return sets, nil
}
