package bench

import (
	"errors"
	"fmt"
	"strings"

	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/internal/msg/cost"
)

const (
	smallMessageBytes = 8192
	maxMessageBytes   = 1 << 30
	maxDecimals       = 6
	maxGoroutines     = 1024
	fewestTapered     = 4 // iterations
)

// Options adjust a benchmark. Where one is nil or zero, the benchmark's own default holds.
type Options struct {
	Sizes      SizeRange
	Iterations *int
	Warmup     *int
	Decimals   int  // zero means none
	Alloc      bool // take buffers from ft.Alloc, not from the Go heap
	OSU        bool // leave the buffers untouched, and time each collective alone after a barrier
	Halfway    bool // also measure at one and a half times each size
	// Taper multiplies the iterations by Taper/(Taper+size), so that every size takes about as long.
	Taper      int
	Goroutines int // that stream at once in each rank, for bandwidth and rate
	// Device holds the buffers of the benchmarks in OnDevice, which need one to run.
	Device *device.Device
}

func (o Options) check() error {
	switch {
	case o.Iterations != nil && *o.Iterations < 1:
		return fmt.Errorf("iterations must be at least 1, not %d", *o.Iterations)
	case o.Warmup != nil && *o.Warmup < 0:
		return fmt.Errorf("warm-up iterations must be at least 0, not %d", *o.Warmup)
	case o.Decimals < 0 || o.Decimals > maxDecimals:
		return fmt.Errorf("decimals must be from 0 to %d, not %d", maxDecimals, o.Decimals)
	case o.Taper < 0 || o.Taper > maxMessageBytes:
		return fmt.Errorf("the taper must be from 0 to %d bytes, not %d", maxMessageBytes, o.Taper)
	case o.Goroutines < 0 || o.Goroutines > maxGoroutines:
		return fmt.Errorf("goroutines must be from 1 to %d, not %d", maxGoroutines, o.Goroutines)
	}
	return nil
}

// A SizeRange bounds message sizes, in bytes and inclusively. It is a flag value.
type SizeRange struct{ Min, Max int }

// Set parses MIN:MAX, or MAX alone. A size may end in K or M, for KiB or MiB.
func (r *SizeRange) Set(text string) error {
	low, high, found := strings.Cut(text, ":")
	if !found {
		low, high = "1", text
	}
	minimum, err := parseSize(low)
	if err != nil {
		return err
	}
	maximum, err := parseSize(high)
	if err != nil {
		return err
	}
	if maximum < max(minimum, 1) {
		return errors.New("MAX must be at least 1 and at least MIN")
	}
	*r = SizeRange{minimum, maximum}
	return nil
}

func (r *SizeRange) String() string {
	if *r == (SizeRange{}) {
		return ""
	}
	return fmt.Sprintf("%d:%d", r.Min, r.Max)
}

// Type names the value in a command's help.
func (*SizeRange) Type() string { return "MIN:MAX" }

func parseSize(text string) (int, error) {
	n, err := cost.ParseSize(text)
	if err != nil || n > maxMessageBytes {
		return 0, fmt.Errorf("%q is not a size from 0 to %dM", text, maxMessageBytes>>20)
	}
	return n, nil
}

// messageSizes doubles from the least whole number of elements in range.
func (b Benchmark) messageSizes(opts Options) []int {
	if !b.sized() {
		return []int{0}
	}
	bounds := opts.Sizes
	if bounds == (SizeRange{}) {
		bounds = b.sizes
	}
	var sizes []int
	unit := b.elementBytes
	for size := (bounds.Min + unit - 1) / unit * unit; size <= bounds.Max; size = max(2*size, unit) {
		sizes = append(sizes, size)
		if between := size + size/2; opts.Halfway && size > 0 && size%(2*unit) == 0 && between <= bounds.Max {
			sizes = append(sizes, between)
		}
	}
	return sizes
}

type repeats struct{ warmup, timed int }

func (b Benchmark) repeatsFor(size int, opts Options) repeats {
	r := b.small
	if size > smallMessageBytes {
		r = b.large
	}
	if opts.Warmup != nil {
		r.warmup = *opts.Warmup
	}
	if opts.Iterations != nil {
		r.timed = *opts.Iterations
	}
	return repeats{opts.taper(r.warmup, size), opts.taper(r.timed, size)}
}

func (o Options) taper(iterations, size int) int {
	if o.Taper == 0 {
		return iterations
	}
	return max(min(iterations, fewestTapered), iterations*o.Taper/(o.Taper+size))
}
