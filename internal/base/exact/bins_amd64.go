package exact

import "golang.org/x/sys/cpu"

var best = bestLevel()

func bestLevel() level {
	switch x := &cpu.X86; {
	case !x.HasAVX2:
		return portable
	case x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ:
		return avx512
	}
	return avx2
}

// fillVectors is fill for a positive multiple of vectorTerms. It uses AVX-512 if wide, and else AVX2.
//
//go:noescape
func fillVectors(b *bins, x, y []float64, wide bool) (finite bool)
