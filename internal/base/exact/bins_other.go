//go:build !amd64

package exact

const best = portable

func fillVectors(*bins, []float64, []float64, bool) (finite bool) { return false }
