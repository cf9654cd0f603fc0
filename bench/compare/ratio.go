package main

import "slices"

// A ratio is Muster's time for a row's work divided by another's. It is taken within each round, because
// the machine's speed changes between rounds for all alike. The zero ratio means that no round has both.
type ratio struct{ median, lowest, highest float64 }

func (r result) ratio(theirs series) ratio {
	if r.row.unit().name == percent {
		return ratio{}
	}
	ours := r.series[0]
	var ratios []float64
	for _, round := range slices.Compact(slices.Clone(ours.rounds)) {
		dividend, divisor := ours.in(round), theirs.in(round)
		if divisor == nil {
			continue
		}
		if r.row.unit().isAmount {
			dividend, divisor = divisor, dividend
		}
		ratios = append(ratios, median(dividend)/median(divisor))
	}
	if ratios == nil {
		return ratio{}
	}
	return ratio{median(ratios), slices.Min(ratios), slices.Max(ratios)}
}

// in returns the first figure of each run of one round.
func (s series) in(round int) []float64 {
	var figures []float64
	for i, run := range s.runs {
		if s.rounds[i] == round {
			figures = append(figures, run[0])
		}
	}
	return figures
}
