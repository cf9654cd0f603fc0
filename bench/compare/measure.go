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
	runs     [][]float64 // each has a figure for every size of the row
	rounds   []int       // in which each run was made
	failures int
}

// measure runs the contenders back to back on each row, so that a change in the machine's speed
// reaches all alike, and rotates who goes first. A failed run does not stop the rest.
func measure(rows []row, contenders []contender, rounds int, run func(row, contender) ([]float64, error)) ([]result, error) {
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
				if !c.supports(r) || which > 0 && sitsOut(c, r, round) {
					continue
				}
				figures, err := run(r, c)
				if errors.Is(err, context.Canceled) {
					return results, errors.New("interrupted")
				}
				heading := fmt.Sprintf("round %d/%d  %-21s  %-7s", round+1, rounds, r.name, c.name())
				if err != nil {
					log.Printf("%s  failed: %v", heading, err)
					s.failures++
					failures++
					continue
				}
				log.Printf("%s  %s %s", heading, formatFigure(figures[0]), r.unit().name)
				s.runs, s.rounds = append(s.runs, figures), append(s.rounds, round)
			}
		}
	}
	if failures > 0 {
		return results, fmt.Errorf("%d runs failed", failures)
	}
	return results, nil
}

// sitsOut saves time: a peer's figures that decide no verdict come from every other round.
func sitsOut(peer contender, r row, round int) bool {
	return r.musterOnly() || round%2 == 1 && (r.set == sweep || !slices.Contains(ob1Peers, peer.name()))
}

// at returns each run's figure for one of the row's sizes.
func (s series) at(size int) []float64 {
	figures := make([]float64, len(s.runs))
	for i, run := range s.runs {
		figures[i] = run[size]
	}
	return figures
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread is the range of the figures as a share of their median.
func spread(figures []float64) float64 {
	return (slices.Max(figures) - slices.Min(figures)) / median(figures)
}
