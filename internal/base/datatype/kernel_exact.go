package datatype

import "github.com/muster-ft/muster/internal/base/exact"

func addExactSums(out, low, high []byte) {
	sums, a, b := Cast[exact.Sum](out), Cast[exact.Sum](low), Cast[exact.Sum](high)
	for i := range sums {
		sums[i].SetSum(&a[i], &b[i])
	}
}
