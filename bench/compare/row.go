package main

import (
	"fmt"
	"math"
	"runtime"
	"strconv"

	"github.com/muster-ft/muster/internal/tool/bench"
)

// emptyJob is the benchmark that is timed from outside, from launch to exit.
const emptyJob = "empty"

// A row is one comparison. Its iterations are chosen so that the timed part lasts some tenths of a second.
type row struct {
	set        set
	name       string
	benchmark  string
	transport  string
	ranks      int
	bytes      int // in a sweep, the largest size
	iterations int
	taper      int     // in a sweep, the size that gets half of the iterations
	goroutines int     // in each rank; zero means 1
	alloc      bool    // Muster uses ft.Alloc memory, and its peers MPI_Win_allocate for a window
	column     int     // of the figure, counted back from the last
	jobs       int     // per round, where one job gives too noisy a sample; zero means 1
	baseline   string  // the row of Muster's that this one is divided by, in place of a peer
	target     float64 // the highest acceptable ratio; zero means none

	onlyBaseline bool // selected for another row's sake
}

// arguments go unchanged to every contender.
func (r row) arguments(scale float64) []string {
	// The usual two decimals would round a latency of 0.1 µs by up to 5%.
	args := []string{r.benchmark, "-d", "4"}
	if r.alloc {
		args = append(args, "-a")
	}
	if r.goroutines > 0 {
		args = append(args, "-g", strconv.Itoa(r.goroutines))
	}
	if r.set == sweep {
		args = append(args, "-m", fmt.Sprintf("1:%d", r.bytes), "-H", "-t", strconv.Itoa(r.taper))
	} else if r.bytes > 0 {
		args = append(args, "-m", fmt.Sprintf("%d:%d", r.bytes, r.bytes))
	}
	if r.iterations > 0 {
		timed := max(1, int(float64(r.iterations)*scale))
		args = append(args, "-i", strconv.Itoa(timed), "-x", strconv.Itoa(max(1, timed/10)))
	}
	return args
}

// sizes lists the message sizes at which a run gives a figure.
func (r row) sizes() []int {
	if r.set != sweep {
		return []int{r.bytes}
	}
	sizes := []int{1}
	for size := 2; size < r.bytes; size *= 2 {
		sizes = append(sizes, size, size+size/2)
	}
	return append(sizes, r.bytes)
}

func (r row) needsULFM() bool  { return r.benchmark == "agree" || r.benchmark == "recovery" }
func (r row) musterOnly() bool { return r.baseline != "" || r.onlyBaseline }
func (r row) crowded() bool    { return r.ranks > runtime.NumCPU() }

// A unit is how a row's figures are shown.
type unit struct {
	name     string
	per      float64 // of the benchmark's own unit
	isAmount bool    // of work in a fixed time, so that more is better
}

// percent is the unit of a share, which may be zero and has no meaningful ratio.
const percent = "%"

func (r row) unit() unit {
	if r.isApplication() {
		return unit{"s", 1e6, false}
	}
	switch r.benchmark {
	case "bandwidth":
		return unit{"GB/s", 1e3, true}
	case "rate":
		return unit{"M msg/s", 1e6, true}
	case "overlap":
		return unit{percent, 1, true}
	case "trickle":
		return unit{"% of a core", 1, false}
	case "recovery", emptyJob:
		return unit{"ms", 1e3, false}
	}
	return unit{"µs", 1, false}
}

// parse takes the figure for each size, in r's unit, from a column of a table.
func (r row) parse(output string) ([]float64, error) {
	table, err := bench.ParseRows(output)
	if err != nil {
		return nil, err
	}
	sizes := r.sizes()
	if len(table) != len(sizes) {
		return nil, fmt.Errorf("want %d rows, got %q", len(sizes), output)
	}
	figures := make([]float64, len(table))
	for i, line := range table {
		if len(line.Values) <= r.column || r.bytes > 0 && line.Label != sizes[i] {
			return nil, fmt.Errorf("want a figure for %d bytes, got %v", sizes[i], line)
		}
		figure := line.Values[len(line.Values)-1-r.column]
		if figure < 0 || figure == 0 && r.unit().name != percent || math.IsNaN(figure) || math.IsInf(figure, 0) {
			return nil, fmt.Errorf("%v is not a measurement", figure)
		}
		figures[i] = figure / r.unit().per
	}
	return figures, nil
}
