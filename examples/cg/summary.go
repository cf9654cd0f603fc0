package main

import (
	"math"
	"slices"
)

// A summary describes some cells of the solution, and depends on no order or division of them.
type summary struct {
	// Checksum covers every bit of every cell, with its place.
	Checksum uint64
	Peak     float64
	Hottest  [3]int
}

func (p problem) summarize(b *block) summary {
	all := summary{Peak: math.Inf(-1)}
	for i, cell := range b.cells() {
		all = all.merge(summary{mix(mix(p.index(cell)) ^ math.Float64bits(b.u[i])), b.u[i], cell})
	}
	return all
}

func (a summary) merge(b summary) summary {
	if b.Peak > a.Peak || b.Peak == a.Peak && slices.Compare(b.Hottest[:], a.Hottest[:]) < 0 {
		a, b = b, a
	}
	a.Checksum += b.Checksum
	return a
}
