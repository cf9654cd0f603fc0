//go:build !amd64

package exact

const hasVectors = false

func fillVectors(*bins, []float64, []float64) (finite bool) { return false }
