//go:build !amd64

package datatype

const convertsVectors = false

func widenVectors([]float32, []uint16, bool)  {}
func narrowVectors([]uint16, []float32, bool) {}
