// Package binding divides the launcher's cores among the processes of a job, and starts each on its share.
package binding

import (
	"fmt"
	"runtime"
	"slices"
)

// A Share lists hardware threads, by the numbers that the kernel gives them.
type Share []int

// A core lists those of one physical core's threads that the launcher may use.
type core []int

// Shares returns one for each of n processes. No two overlap.
func Shares(n int) ([]Share, error) {
	cores, err := usableCores()
	if err != nil {
		return nil, err
	}
	return divide(cores, n)
}

// Cores counts the physical cores that the launcher may use, or the hardware threads where it cannot tell.
func Cores() int {
	if cores, err := usableCores(); err == nil {
		return len(cores)
	}
	return runtime.NumCPU()
}

// divide gives out whole cores while there are enough, and then splits as few as it can.
func divide(cores []core, n int) ([]Share, error) {
	if threads := len(slices.Concat(cores...)); n > threads {
		return nil, fmt.Errorf("%d processes need a core or a hardware thread each, and the launcher may use %d", n, threads)
	}
	var shares []Share
	if n <= len(cores) {
		for _, run := range cut(cores, n) {
			shares = append(shares, Share(slices.Concat(run...)))
		}
		return shares, nil
	}
	tenants := make([]int, len(cores))
	for i := 0; n > 0; i = (i + 1) % len(cores) {
		if tenants[i] < len(cores[i]) {
			tenants[i]++
			n--
		}
	}
	for i, threads := range cores {
		for _, run := range cut(threads, tenants[i]) {
			shares = append(shares, run)
		}
	}
	return shares, nil
}

// cut makes n runs, as equal as they can be.
func cut[T int | core](items []T, n int) [][]T {
	runs := make([][]T, n)
	for i := range runs {
		runs[i] = items[i*len(items)/n : (i+1)*len(items)/n]
	}
	return runs
}
