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
)

var allSets = []set{targets, namespaces, scaling, sweep, others}

const sweepBytes = 64 << 20

// A row that has a baseline follows it, so that the two are measured close together.
var allRows = []row{
	{set: targets, name: "shm-latency-8B", benchmark: "latency", transport: "shm", ranks: 2, bytes: 8, iterations: 400000, target: 1},
	{set: scaling, name: "shm-latency-8B-n64", benchmark: "latency", transport: "shm", ranks: 64, bytes: 8, iterations: 400000, baseline: "shm-latency-8B", target: 1.25},
	{set: targets, name: "shm-rate-8B", benchmark: "rate", transport: "shm", ranks: 2, bytes: 8, iterations: 32000, target: 1},
	{set: scaling, name: "shm-rate-8B-g8", benchmark: "rate", transport: "shm", ranks: 2, bytes: 8, iterations: 4000, goroutines: 8, baseline: "shm-rate-8B", target: 2},
	{set: targets, name: "shm-latency-64K", benchmark: "latency", transport: "shm", ranks: 2, bytes: 64 << 10, iterations: 20000, target: 0.65},
	{set: targets, name: "shm-latency-1M", benchmark: "latency", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 2000, target: 0.65},
	{set: targets, name: "shm-stream-4M", benchmark: "bandwidth", transport: "shm", ranks: 2, bytes: 4 << 20, iterations: 15, target: 0.65},
	{set: targets, name: "shm-latency-1M-alloc", benchmark: "latency", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 2000, alloc: true, target: 0.3},
	{set: targets, name: "tcp-latency-8B", benchmark: "latency", transport: "tcp", ranks: 2, bytes: 8, iterations: 15000, target: 0.95},
	{set: scaling, name: "tcp-latency-8B-n64", benchmark: "latency", transport: "tcp", ranks: 64, bytes: 8, iterations: 15000, baseline: "tcp-latency-8B", target: 1.25},
	{set: targets, name: "tcp-rate-8B", benchmark: "rate", transport: "tcp", ranks: 2, bytes: 8, iterations: 1600, target: 0.15},
	{set: scaling, name: "tcp-rate-8B-g8", benchmark: "rate", transport: "tcp", ranks: 2, bytes: 8, iterations: 200, goroutines: 8, baseline: "tcp-rate-8B", target: 2},
	{set: targets, name: "tcp-stream-4M", benchmark: "bandwidth", transport: "tcp", ranks: 2, bytes: 4 << 20, iterations: 6, target: 1},
	{set: targets, name: "allreduce-8B-n8", benchmark: "allreduce", transport: "shm", ranks: 8, bytes: 8, iterations: 2500, target: 1},
	{set: targets, name: "agree-n8", benchmark: "agree", transport: "shm", ranks: 8, iterations: 2500, target: 1},
	{set: targets, name: "allreduce-4M-n2", benchmark: "allreduce", transport: "shm", ranks: 2, bytes: 4 << 20, iterations: 300, target: 0.7},
	{set: targets, name: "allreduce-4M-n8", benchmark: "allreduce", transport: "shm", ranks: 8, bytes: 4 << 20, iterations: 30, target: 0.7},
	{set: targets, name: "shm-recovery-n8", benchmark: "recovery", transport: "shm", ranks: 8, jobs: 2, target: 0.5},
	{set: targets, name: "tcp-recovery-n8", benchmark: "recovery", transport: "tcp", ranks: 8, jobs: 2, target: 0.5},
	{set: targets, name: "launch-n4", benchmark: emptyJob, transport: "shm", ranks: 4, jobs: 2, target: 0.5},

	{set: sweep, name: "shm-sweep", benchmark: "latency", transport: "shm", ranks: 2, bytes: sweepBytes, iterations: 12000, taper: 4 << 10},
	{set: sweep, name: "tcp-sweep", benchmark: "latency", transport: "tcp", ranks: 2, bytes: sweepBytes, iterations: 600, taper: 64 << 10},

	{set: others, name: "bcast-8B-n8", benchmark: "bcast", transport: "shm", ranks: 8, bytes: 8, iterations: 5000},
	{set: others, name: "bcast-1M-n8", benchmark: "bcast", transport: "shm", ranks: 8, bytes: 1 << 20, iterations: 400},
	{set: others, name: "allgather-8B-n8", benchmark: "allgather", transport: "shm", ranks: 8, bytes: 8, iterations: 5000},
	{set: others, name: "allgather-128K-n8", benchmark: "allgather", transport: "shm", ranks: 8, bytes: 128 << 10, iterations: 400},
	{set: others, name: "alltoall-8B-n8", benchmark: "alltoall", transport: "shm", ranks: 8, bytes: 8, iterations: 5000},
	{set: others, name: "alltoall-128K-n8", benchmark: "alltoall", transport: "shm", ranks: 8, bytes: 128 << 10, iterations: 400},
	{set: others, name: "overlap-16M-computing", benchmark: "overlap", transport: "shm", ranks: 2, bytes: 16 << 20, iterations: 20, column: 2},
	{set: others, name: "overlap-16M-sleeping", benchmark: "overlap", transport: "shm", ranks: 2, bytes: 16 << 20, iterations: 20, column: 1},
	{set: others, name: "put-8B", benchmark: "put", transport: "shm", ranks: 2, bytes: 8, iterations: 200000},
	{set: others, name: "put-8B-alloc", benchmark: "put", transport: "shm", ranks: 2, bytes: 8, iterations: 2000000, alloc: true},
	{set: others, name: "put-1M", benchmark: "put", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 4000},
	{set: others, name: "get-8B", benchmark: "get", transport: "shm", ranks: 2, bytes: 8, iterations: 200000},
	{set: others, name: "get-1M-alloc", benchmark: "get", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 4000, alloc: true},
	{set: others, name: "atomic", benchmark: "atomic", transport: "shm", ranks: 2, iterations: 200000},
	{set: others, name: "atomic-alloc", benchmark: "atomic", transport: "shm", ranks: 2, iterations: 200000, alloc: true},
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
