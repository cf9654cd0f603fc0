package main

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const noFigure = "-"

// formatSeries gives the median and spread at one of the row's sizes.
func formatSeries(s series, size int) string {
	cell := noFigure
	if figures := s.at(size); len(figures) > 0 {
		cell = "0"
		if median(figures) > 0 {
			cell = fmt.Sprintf("%s (%.0f%%)", formatFigure(median(figures)), 100*spread(figures))
		}
	}
	if s.failures > 0 {
		cell += fmt.Sprintf(", %d failed", s.failures)
	}
	return cell
}

func formatRatio(ratio float64) string {
	switch {
	case ratio == 0:
		return noFigure
	case ratio < 0.01:
		return "< 0.01"
	}
	return fmt.Sprintf("%.2f", ratio)
}

// formatRange gives the lowest and highest of the rounds' ratios.
func formatRange(r ratio) string {
	if r.median == 0 {
		return noFigure
	}
	return fmt.Sprintf("%.2f-%.2f", r.lowest, r.highest)
}

func formatBytes(n int) string {
	switch {
	case n >= 1<<20:
		return fmt.Sprintf("%g MiB", float64(n)/(1<<20))
	case n >= 1<<10:
		return fmt.Sprintf("%g KiB", float64(n)/(1<<10))
	}
	return fmt.Sprintf("%d B", n)
}

// formatFigure keeps three significant digits without resorting to an exponent.
func formatFigure(figure float64) string {
	decimals := 0
	for limit := 100.0; figure < limit && decimals < 6; limit /= 10 {
		decimals++
	}
	return fmt.Sprintf("%.*f", decimals, figure)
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
