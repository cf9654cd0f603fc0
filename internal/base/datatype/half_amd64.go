package datatype

var convertsVectors = bestLevel() >= avx2

// These convert len(dst) numbers, a positive multiple of halvesPerVector: bfloat16s if brain, and else binary16s.

//go:noescape
func widenVectors(dst []float32, src []uint16, brain bool)

//go:noescape
func narrowVectors(dst []uint16, src []float32, brain bool)
