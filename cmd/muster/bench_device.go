package main

import (
	"slices"
	"strings"

	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/internal/tool/bench"
)

type openDevice func(index int) (*device.Device, error)

var driverNames = []string{"opencl", "cuda"}

// selectOnDevice is bench.Select under --device.
func (f *benchFlags) selectOnDevice(names []string) ([]bench.Benchmark, error) {
	f.driver = strings.ToLower(f.driver)
	switch {
	case !slices.Contains(driverNames, f.driver):
		return nil, usageError("--device: unknown driver %q: choose from %s", f.driver, strings.Join(driverNames, ", "))
	case f.Alloc:
		return nil, usageError("--device and --alloc both say where the buffers are, so give only one")
	case f.Goroutines > 1:
		return nil, usageError("--device streams from one goroutine, so leave out --goroutines")
	}
	selected, err := bench.SelectOnDevice(names)
	if err != nil {
		return nil, usageError("--device: %v", err)
	}
	if drivers[f.driver] == nil {
		return nil, usageError("--device: this muster is static and has no drivers; build one with `go build -tags device ./cmd/muster`")
	}
	return selected, nil
}
