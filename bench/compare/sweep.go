package main

import (
	"fmt"
	"strings"
)

// cliffFactor is how far a step may stray. Where time is a latency plus size over a bandwidth, a larger
// message takes no less time than a smaller one, and no more per byte.
const cliffFactor = 1.3

// A cliff is a step between neighbouring sizes that strays further.
type cliff struct {
	from, to int     // bytes
	growth   float64 // the time at to, divided by that at from
}

// cliffs compares neighbours within each run, because the machine's speed may change between runs.
func (s series) cliffs(sizes []int) []cliff {
	var found []cliff
	for i := 1; i < len(sizes) && len(s.runs) > 0; i++ {
		var growths []float64
		for _, run := range s.runs {
			growths = append(growths, run[i]/run[i-1])
		}
		growth := median(growths)
		if growth < 1/cliffFactor || growth > cliffFactor*float64(sizes[i])/float64(sizes[i-1]) {
			found = append(found, cliff{sizes[i-1], sizes[i], growth})
		}
	}
	return found
}

func sweepTitle(r row) string {
	if r.transport == "shm" {
		return "Latency by size, shared memory"
	}
	return "Latency by size, TCP"
}

// cliffSummary lists the peers' cliffs too, since one that all share belongs to the caches or the kernel.
func (p report) cliffSummary(r result) string {
	text := fmt.Sprintf("A cliff is a step to the next size at which the time falls, or the time per byte rises, by a factor above %g.\n\n", cliffFactor)
	for i, s := range r.series {
		if len(s.runs) == 0 {
			continue
		}
		var steps []string
		for _, c := range s.cliffs(r.row.sizes()) {
			steps = append(steps, fmt.Sprintf("%s to %s (time × %.2f)", formatBytes(c.from), formatBytes(c.to), c.growth))
		}
		if len(steps) == 0 {
			steps = []string{"no cliff"}
		}
		text += fmt.Sprintf("- %s: %s\n", p.columns[i].title, strings.Join(steps, "; "))
	}
	return text
}

// sweepTable is folded away, because the plot shows the same.
func (p report) sweepTable(r result) string {
	lines := [][]string{{"Size"}}
	for _, size := range r.row.sizes() {
		lines = append(lines, []string{formatBytes(size)})
	}
	for i, s := range r.series {
		if len(s.runs) == 0 && s.failures == 0 {
			continue
		}
		lines[0] = append(lines[0], p.columns[i].title)
		for size := range r.row.sizes() {
			lines[1+size] = append(lines[1+size], formatSeries(s, size))
		}
	}
	return "<details><summary>Every size, in µs</summary>\n\n" + markdownTable(lines) + "\n</details>"
}
