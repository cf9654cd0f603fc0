package main

import (
	"fmt"
	"runtime"
	"strings"
	"unicode/utf8"
)

const noFigure = "-"

func formatTable(titles []string, results []result) string {
	header := []string{"Row", "Unit", titles[0]}
	for _, title := range titles[1:] {
		header = append(header, title, "Ratio")
	}
	lines := [][]string{append(header, "Target")}
	for _, r := range results {
		line := []string{r.row.name, r.row.unit().name, formatSeries(r.series[0])}
		for peer := 1; peer < len(r.series); peer++ {
			cell := noFigure
			if ratio, ok := r.ratio(peer); ok {
				cell = fmt.Sprintf("%.2f", ratio)
			}
			line = append(line, formatSeries(r.series[peer]), cell)
		}
		lines = append(lines, append(line, formatVerdict(r)))
	}
	return markdownTable(lines)
}

func formatLegend(rounds int) string {
	return fmt.Sprintf(`
Medians of %d interleaved rounds on %d CPUs (%s, %s), with (max - min) / median in brackets.
A ratio is Muster's time divided by the peer's: below 1, Muster is faster. Targets are judged against the fastest peer.
`, rounds, runtime.NumCPU(), runtime.GOARCH, runtime.Version())
}

func formatSeries(s series) string {
	cell := noFigure
	if len(s.figures) > 0 {
		cell = "0"
		if s.median() > 0 {
			cell = fmt.Sprintf("%s (%.0f%%)", formatFigure(s.median()), 100*s.spread())
		}
	}
	if s.failures > 0 {
		cell += fmt.Sprintf(", %d failed", s.failures)
	}
	return cell
}

// formatFigure keeps three significant digits without resorting to an exponent.
func formatFigure(figure float64) string {
	decimals := 0
	for limit := 100.0; figure < limit && decimals < 6; limit /= 10 {
		decimals++
	}
	return fmt.Sprintf("%.*f", decimals, figure)
}

func formatVerdict(r result) string {
	if r.row.target == 0 {
		return ""
	}
	worst := 0.0
	for peer := 1; peer < len(r.series); peer++ {
		if ratio, ok := r.ratio(peer); ok {
			worst = max(worst, ratio)
		}
	}
	verdict := "met"
	if worst == 0 {
		verdict = "not judged"
	} else if worst > r.row.target {
		verdict = "MISSED"
	}
	return fmt.Sprintf("≤ %g %s", r.row.target, verdict)
}

// markdownTable pads the cells, so that the table also reads well in a terminal.
func markdownTable(lines [][]string) string {
	widths := make([]int, len(lines[0]))
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var table strings.Builder
	for n, line := range lines {
		for i, cell := range line {
			fmt.Fprintf(&table, "| %-*s ", widths[i], cell)
		}
		table.WriteString("|\n")
		if n == 0 {
			for _, width := range widths {
				table.WriteString("|" + strings.Repeat("-", width+2))
			}
			table.WriteString("|\n")
		}
	}
	return table.String()
}
