package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
)

// A result holds a row's figures for each contender. Muster is the first.
type result struct {
	row    row
	series []series
}

type series struct {
	figures  []float64
	failures int
}

// measure runs the contenders back to back on each row, so that a change in the machine's speed
// reaches all alike, and rotates who goes first. A failed run does not stop the rest.
func measure(rows []row, contenders []contender, rounds int, run func(row, contender) (float64, error)) ([]result, error) {
	results := make([]result, len(rows))
	for i, r := range rows {
		results[i] = result{r, make([]series, len(contenders))}
	}
	failures := 0
	for round := range rounds {
		for i, r := range rows {
			for turn := range len(contenders) * max(r.jobs, 1) {
				which := (round + turn) % len(contenders)
				c, s := contenders[which], &results[i].series[which]
				if !c.supports(r) {
					continue
				}
				figure, err := run(r, c)
				if errors.Is(err, context.Canceled) {
					return results, errors.New("interrupted")
				}
				heading := fmt.Sprintf("round %d/%d  %-20s  %-6s", round+1, rounds, r.name, c.name())
				if err != nil {
					log.Printf("%s  failed: %v", heading, err)
					s.failures++
					failures++
					continue
				}
				log.Printf("%s  %s %s", heading, formatFigure(figure), r.unit().name)
				s.figures = append(s.figures, figure)
			}
		}
	}
	if failures > 0 {
		return results, fmt.Errorf("%d runs failed", failures)
	}
	return results, nil
}

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s.figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread is the range of the figures as a share of their median.
func (s series) spread() float64 {
	return (slices.Max(s.figures) - slices.Min(s.figures)) / s.median()
}

// ratio is Muster's time for the row's work divided by a peer's, if both have figures.
func (r result) ratio(peer int) (float64, bool) {
	ours, theirs := r.series[0], r.series[peer]
	if len(ours.figures) == 0 || len(theirs.figures) == 0 || r.row.unit().name == percent {
		return 0, false
	}
	if r.row.unit().isAmount {
		return theirs.median() / ours.median(), true
	}
	return ours.median() / theirs.median(), true
}
