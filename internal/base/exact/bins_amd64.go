package exact

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2

// fillVectors is fill for a positive multiple of vectorTerms.
//
//go:noescape
func fillVectors(b *bins, x, y []float64) (finite bool)
