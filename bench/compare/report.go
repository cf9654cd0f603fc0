package main

import (
	"fmt"
	"slices"
	"strings"
)

// A report is everything that a run measured.
type report struct {
	columns []column // one for each contender; Muster is the first
	results []result
	images  map[string]string // where the Markdown finds each plot that was written

	congestionControl string // between network namespaces
}

type column struct{ name, title string }

func (c column) isOB1() bool { return slices.Contains(ob1Peers, c.name) }

func (p report) of(s set) []result {
	return slices.DeleteFunc(slices.Clone(p.results), func(r result) bool { return r.row.set != s || r.row.onlyBaseline })
}

// peers lists the columns of ob1, or those of the other peers.
func (p report) peers(ob1 bool) []int {
	var peers []int
	for i, c := range p.columns {
		if i > 0 && c.isOB1() == ob1 {
			peers = append(peers, i)
		}
	}
	return peers
}

func (p report) baseline(r result) series {
	return p.results[slices.IndexFunc(p.results, func(b result) bool { return b.row.name == r.row.baseline })].series[0]
}

// judgedRatio is the one that r's target bounds: to its baseline, or else to the faster ob1.
func (p report) judgedRatio(r result) ratio {
	if r.row.baseline != "" {
		return r.ratio(p.baseline(r))
	}
	var worst ratio
	for _, peer := range p.peers(true) {
		if to := r.ratio(r.series[peer]); to.median > worst.median {
			worst = to
		}
	}
	return worst
}

const (
	holds     = "yes"
	missed    = "**no**"
	notJudged = "not judged"
)

func (p report) verdict(r result) string {
	switch ratio := p.judgedRatio(r).median; {
	case r.series[0].failures > 0 || ratio > r.row.target:
		return missed
	case ratio == 0:
		return notJudged
	}
	return holds
}

// markdown gives a section for each set that has results.
func (p report) markdown() string {
	var text strings.Builder
	section := func(title string, parts ...string) {
		fmt.Fprintf(&text, "\n### %s\n", title)
		for _, part := range parts {
			if part != "" {
				fmt.Fprintf(&text, "\n%s\n", strings.TrimSpace(part))
			}
		}
	}
	const toOB1 = "The ratio is to the faster Open MPI with ob1. "
	if results := p.of(targets); len(results) > 0 {
		section("Targets", toOB1+p.tally(results), p.targetTable(results))
	}
	if results := p.of(namespaces); len(results) > 0 {
		section("Between network namespaces", fmt.Sprintf("Each rank has a namespace, with a veth pair to one bridge. "+
			"Both libraries use TCP with the default congestion control, `%s`.\n", p.congestionControl)+toOB1+p.tally(results), p.targetTable(results))
	}
	if results := p.of(libmpi); len(results) > 0 {
		section("The C library", toOB1+p.tally(results), p.targetTable(results))
	}
	if image := p.image(ratioPlotName, "Muster's time divided by each peer's"); image != "" {
		fmt.Fprintf(&text, "\n%s\n", image)
	}
	if results, peers := p.of(targets), p.peers(false); len(results) > 0 && len(peers) > 0 {
		section("Other libraries", p.peerTable(results, peers))
	}
	if results := p.of(scaling); len(results) > 0 {
		section("Goroutines and idle ranks", "The ratio is to Muster's own plain row. `g8` has 8 goroutines in each rank, "+
			"and `n64` has 62 idle ranks.\n"+p.tally(results), p.scalingTable(results))
	}
	for _, r := range p.of(sweep) {
		section(sweepTitle(r.row), p.cliffSummary(r), p.image(r.row.name, sweepTitle(r.row)), p.sweepTable(r))
	}
	if results := p.of(others); len(results) > 0 {
		section("Rows with no target", p.peerTable(results, append(p.peers(true), p.peers(false)...)))
	}
	return text.String()
}

func (p report) image(name, description string) string {
	if p.images[name] == "" {
		return ""
	}
	return fmt.Sprintf("![%s](%s)", description, p.images[name])
}

func (p report) tally(results []result) string {
	held := 0
	for _, r := range results {
		if p.verdict(r) == holds {
			held++
		}
	}
	return fmt.Sprintf("Rows that hold: %d of %d.", held, len(results))
}

// table gives each result a line that starts with Muster's figure and goes on with its cells.
func (p report) table(results []result, headings []string, cells func(result) []string) string {
	lines := [][]string{append([]string{"Row", "Unit", p.columns[0].title}, headings...)}
	for _, r := range results {
		lines = append(lines, append([]string{r.row.name, r.row.unit().name, formatSeries(r.series[0], 0)}, cells(r)...))
	}
	return markdownTable(lines)
}

// judgedTable ends each line with the ratio, its range, the target and the verdict.
func (p report) judgedTable(results []result, headings []string, cells func(result) []string) string {
	return p.table(results, append(headings, "Ratio", "Range", "At most", "Holds"), func(r result) []string {
		judged := p.judgedRatio(r)
		return append(cells(r), formatRatio(judged.median), formatRange(judged), fmt.Sprint(r.row.target), p.verdict(r))
	})
}

func (p report) targetTable(results []result) string {
	var headings []string
	for _, peer := range p.peers(true) {
		headings = append(headings, p.columns[peer].title)
	}
	return p.judgedTable(results, headings, func(r result) (cells []string) {
		for _, peer := range p.peers(true) {
			cells = append(cells, formatSeries(r.series[peer], 0))
		}
		return cells
	})
}

func (p report) scalingTable(results []result) string {
	return p.judgedTable(results, []string{"Plain row"}, func(r result) []string {
		return []string{formatSeries(p.baseline(r), 0)}
	})
}

func (p report) peerTable(results []result, peers []int) string {
	var headings []string
	for _, peer := range peers {
		headings = append(headings, p.columns[peer].title, "Ratio")
	}
	return p.table(results, headings, func(r result) (cells []string) {
		for _, peer := range peers {
			cells = append(cells, formatSeries(r.series[peer], 0), formatRatio(r.ratio(r.series[peer]).median))
		}
		return cells
	})
}
