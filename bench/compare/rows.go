package main

import (
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/muster-ft/muster/internal/bench"
)

// A row is one comparison. Its iterations are chosen so that the timed part lasts some tenths of a second.
type row struct {
	name       string
	benchmark  string
	transport  string
	ranks      int
	bytes      int
	iterations int
	alloc      bool    // Muster uses ft.Alloc memory, and its peers MPI_Win_allocate for a window
	column     int     // of the figure, counted back from the last
	jobs       int     // per round, where one job gives too noisy a sample; zero means 1
	target     float64 // the highest acceptable ratio; zero means none
}

var allRows = []row{
	{name: "shm-latency-8B", benchmark: "latency", transport: "shm", ranks: 2, bytes: 8, iterations: 1000000, target: 2},
	{name: "shm-latency-64K", benchmark: "latency", transport: "shm", ranks: 2, bytes: 64 << 10, iterations: 40000},
	{name: "shm-latency-1M", benchmark: "latency", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 4000, target: 1.1},
	{name: "shm-latency-1M-alloc", benchmark: "latency", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 4000, alloc: true},
	{name: "shm-rate-8B", benchmark: "rate", transport: "shm", ranks: 2, bytes: 8, iterations: 80000},
	{name: "shm-stream-4M", benchmark: "bandwidth", transport: "shm", ranks: 2, bytes: 4 << 20, iterations: 30},
	{name: "tcp-latency-8B", benchmark: "latency", transport: "tcp", ranks: 2, bytes: 8, iterations: 50000, target: 1.25},
	{name: "tcp-rate-8B", benchmark: "rate", transport: "tcp", ranks: 2, bytes: 8, iterations: 4000},
	{name: "tcp-stream-4M", benchmark: "bandwidth", transport: "tcp", ranks: 2, bytes: 4 << 20, iterations: 20},
	{name: "allreduce-8B-n8", benchmark: "allreduce", transport: "shm", ranks: 8, bytes: 8, iterations: 10000},
	{name: "allreduce-4M-n2", benchmark: "allreduce", transport: "shm", ranks: 2, bytes: 4 << 20, iterations: 600},
	{name: "allreduce-4M-n8", benchmark: "allreduce", transport: "shm", ranks: 8, bytes: 4 << 20, iterations: 60},
	{name: "bcast-8B-n8", benchmark: "bcast", transport: "shm", ranks: 8, bytes: 8, iterations: 5000},
	{name: "bcast-1M-n8", benchmark: "bcast", transport: "shm", ranks: 8, bytes: 1 << 20, iterations: 400},
	{name: "allgather-8B-n8", benchmark: "allgather", transport: "shm", ranks: 8, bytes: 8, iterations: 5000},
	{name: "allgather-128K-n8", benchmark: "allgather", transport: "shm", ranks: 8, bytes: 128 << 10, iterations: 400},
	{name: "alltoall-8B-n8", benchmark: "alltoall", transport: "shm", ranks: 8, bytes: 8, iterations: 5000},
	{name: "alltoall-128K-n8", benchmark: "alltoall", transport: "shm", ranks: 8, bytes: 128 << 10, iterations: 400},
	{name: "overlap-16M-computing", benchmark: "overlap", transport: "shm", ranks: 2, bytes: 16 << 20, iterations: 20, column: 2},
	{name: "overlap-16M-sleeping", benchmark: "overlap", transport: "shm", ranks: 2, bytes: 16 << 20, iterations: 20, column: 1},
	{name: "put-8B", benchmark: "put", transport: "shm", ranks: 2, bytes: 8, iterations: 200000},
	{name: "put-8B-alloc", benchmark: "put", transport: "shm", ranks: 2, bytes: 8, iterations: 2000000, alloc: true},
	{name: "put-1M", benchmark: "put", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 4000},
	{name: "get-8B", benchmark: "get", transport: "shm", ranks: 2, bytes: 8, iterations: 200000},
	{name: "get-1M-alloc", benchmark: "get", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 4000, alloc: true},
	{name: "atomic", benchmark: "atomic", transport: "shm", ranks: 2, iterations: 200000},
	{name: "atomic-alloc", benchmark: "atomic", transport: "shm", ranks: 2, iterations: 200000, alloc: true},
	{name: "agree-n8", benchmark: "agree", transport: "shm", ranks: 8, iterations: 10000},
	{name: "shm-recovery-n8", benchmark: "recovery", transport: "shm", ranks: 8, jobs: 3},
	{name: "tcp-recovery-n8", benchmark: "recovery", transport: "tcp", ranks: 8, jobs: 3},
}

func selectRows(pattern string) ([]row, error) {
	matcher, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	var rows []row
	for _, r := range allRows {
		if matcher.MatchString(r.name) {
			rows = append(rows, r)
		}
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("no row matches %q: -list shows their names", pattern)
	}
	return rows, nil
}

// arguments go unchanged to every contender.
func (r row) arguments(scale float64) []string {
	// The usual two decimals would round a latency of 0.1 µs by up to 5%.
	args := []string{r.benchmark, "-d", "4"}
	if r.alloc {
		args = append(args, "-a")
	}
	if r.bytes > 0 {
		args = append(args, "-m", fmt.Sprintf("%d:%d", r.bytes, r.bytes))
	}
	if r.iterations > 0 {
		timed := max(1, int(float64(r.iterations)*scale))
		args = append(args, "-i", strconv.Itoa(timed), "-x", strconv.Itoa(max(1, timed/10)))
	}
	return args
}

func (r row) needsULFM() bool { return r.benchmark == "agree" || r.benchmark == "recovery" }

// A unit is how a row's figures are shown.
type unit struct {
	name     string
	per      float64 // of the benchmark's own unit
	isAmount bool    // of work in a fixed time, so that more is better
}

// percent is the unit of a share, which may be zero and has no meaningful ratio.
const percent = "%"

func (r row) unit() unit {
	switch r.benchmark {
	case "bandwidth":
		return unit{"GB/s", 1e3, true}
	case "rate":
		return unit{"M msg/s", 1e6, true}
	case "overlap":
		return unit{percent, 1, true}
	case "recovery":
		return unit{"ms", 1e3, false}
	}
	return unit{"µs", 1, false}
}

// parse takes the figure, in r's unit, from a column of a one-row table.
func (r row) parse(output string) (float64, error) {
	table, err := bench.ParseRows(output)
	if err != nil {
		return 0, err
	}
	if len(table) != 1 || len(table[0].Values) <= r.column {
		return 0, fmt.Errorf("want one row, got %q", output)
	}
	figure := table[0].Values[len(table[0].Values)-1-r.column]
	if figure < 0 || figure == 0 && r.unit().name != percent || math.IsNaN(figure) || math.IsInf(figure, 0) {
		return 0, fmt.Errorf("%v is not a measurement", figure)
	}
	return figure / r.unit().per, nil
}
