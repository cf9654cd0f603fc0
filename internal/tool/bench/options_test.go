package bench

import (
	"slices"
	"strings"
	"testing"
)

func named(t *testing.T, name string) Benchmark {
	t.Helper()
	selected, err := Select([]string{name})
	if err != nil {
		t.Fatal(err)
	}
	return selected[0]
}

func TestSizeRangeParses(t *testing.T) {
	for text, want := range map[string]SizeRange{
		"8:8": {8, 8}, "0:4": {0, 4}, "4096": {1, 4096}, "64K:4M": {65536, 4194304}, "1024M": {1, 1 << 30},
	} {
		var got SizeRange
		if err := got.Set(text); err != nil || got != want {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", ":", "8:", "9:8", "0:0", "-1:8", "1:2:3", "big", "K", "1025M", "9223372036854775807K"} {
		var got SizeRange
		if err := got.Set(text); err == nil {
			t.Errorf("%q was accepted as %v", text, got)
		}
	}
}

func TestMessageSizes(t *testing.T) {
	for _, test := range []struct {
		benchmark string
		bounds    SizeRange
		want      []int
	}{
		{"latency", SizeRange{0, 4}, []int{0, 1, 2, 4}},
		{"latency", SizeRange{3, 20}, []int{3, 6, 12}},
		{"allreduce", SizeRange{1, 32}, []int{8, 16, 32}},
		{"allreduce", SizeRange{0, 8}, []int{0, 8}},
		{"agree", SizeRange{1, 32}, []int{0}},
	} {
		if got := named(t, test.benchmark).messageSizes(Options{Sizes: test.bounds}); !slices.Equal(got, test.want) {
			t.Errorf("%s over %v: got %v, want %v", test.benchmark, test.bounds, got, test.want)
		}
	}
	if got := named(t, "allreduce").messageSizes(Options{Sizes: SizeRange{0, 64}, Halfway: true}); !slices.Equal(got, []int{0, 8, 16, 24, 32, 48, 64}) {
		t.Errorf("with halfway sizes: got %v", got)
	}
	if got := named(t, "latency").messageSizes(Options{}); got[0] != 1 || got[len(got)-1] != 4<<20 {
		t.Errorf("the default sizes are %v", got)
	}
}

func TestRepeats(t *testing.T) {
	for _, test := range []struct {
		size int
		opts Options
		want repeats
	}{
		{8192, Options{}, repeats{100, 10000}},
		{8193, Options{}, repeats{10, 1000}},
		{8193, Options{Iterations: new(7)}, repeats{10, 7}},
		{8, Options{Warmup: new(0)}, repeats{0, 10000}},
		{4096, Options{Taper: 4096}, repeats{50, 5000}},
		{1 << 30, Options{Taper: 4096, Warmup: new(1)}, repeats{1, 4}},
	} {
		if got := named(t, "latency").repeatsFor(test.size, test.opts); got != test.want {
			t.Errorf("%d bytes: got %+v, want %+v", test.size, got, test.want)
		}
	}
}

func TestCheckNamesTheProblem(t *testing.T) {
	allreduce := named(t, "allreduce")
	for want, err := range map[string]error{
		"at least 2 ranks":    allreduce.Check(Options{}, 1),
		"multiple of 8 bytes": allreduce.Check(Options{Sizes: SizeRange{1, 4}}, 2),
		"at least 1":          allreduce.Check(Options{Iterations: new(0)}, 2),
		"warm-up":             allreduce.Check(Options{Warmup: new(-1)}, 2),
		"taper":               allreduce.Check(Options{Taper: -1}, 2),
		"goroutines":          allreduce.Check(Options{Goroutines: -1}, 2),
		"decimals":            allreduce.Check(Options{Decimals: -1}, 2),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}

func TestSelect(t *testing.T) {
	selected, err := Select([]string{"recovery", "latency", "recovery"})
	if err != nil || len(selected) != 2 || selected[1].Name != "recovery" {
		t.Errorf("recovery must run once and last; got %v, %v", selected, err)
	}
	if _, err := Select([]string{"latency", "speed"}); err == nil || !strings.Contains(err.Error(), `"speed"`) {
		t.Errorf("got %v, want an error that names the unknown benchmark", err)
	}
}
