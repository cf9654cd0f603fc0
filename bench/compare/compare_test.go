package main

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestTable(t *testing.T) {
	of := func(figures ...float64) series { return series{figures: figures} }
	got := formatTable([]string{"Muster", "A", "B"}, []result{
		{row{name: "slow", benchmark: "latency", target: 2}, []series{of(0.3, 0.9, 0.6), of(0.6), of(0.1, 0.3)}},
		{row{name: "stream", benchmark: "bandwidth", target: 1}, []series{of(200), of(100), of(50)}},
		{row{name: "broken", benchmark: "agree", target: 1}, []series{of(12), {}, {failures: 2}}},
	})
	const want = `| Row    | Unit | Muster       | A          | Ratio | B            | Ratio | Target         |
|--------|------|--------------|------------|-------|--------------|-------|----------------|
| slow   | µs   | 0.600 (100%) | 0.600 (0%) | 1.00  | 0.200 (100%) | 3.00  | ≤ 2 MISSED     |
| stream | GB/s | 200 (0%)     | 100 (0%)   | 0.50  | 50.0 (0%)    | 0.25  | ≤ 1 met        |
| broken | µs   | 12.0 (0%)    | -          | -     | -, 2 failed  | -     | ≤ 1 not judged |
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestMeasureInterleavesAndSurvivesFailures(t *testing.T) {
	contenders, err := selectContenders("ompi4", "")
	if err != nil {
		t.Fatal(err)
	}
	rows := []row{{name: "a", benchmark: "latency"}, {name: "b", benchmark: "recovery", jobs: 2}}
	var order []string
	results, err := measure(rows, contenders, 2, func(r row, c contender) (float64, error) {
		order = append(order, r.name+" "+c.name())
		if len(order) == 2 {
			return 0, errors.New("crashed")
		}
		return float64(len(order)), nil
	})

	want := []string{"a muster", "a ompi4", "b muster", "b muster", "a ompi4", "a muster", "b muster", "b muster"}
	if !slices.Equal(order, want) {
		t.Errorf("ran %q, want %q", order, want)
	}
	if peer := results[0].series[1]; err == nil || peer.failures != 1 || !slices.Equal(peer.figures, []float64{5}) {
		t.Errorf("got %+v and %v, want one figure, one failure and an error", peer, err)
	}
}

func TestParseTakesTheLastColumnInTheRowsUnit(t *testing.T) {
	rate := row{benchmark: "rate"}
	if got, err := rate.parse("# Size MB/s Messages/s\n8 20.0 2500000.0\n"); err != nil || got != 2.5 {
		t.Errorf("got %v, %v; want 2.5", got, err)
	}
	for _, output := range []string{"# only a header\n", "8 1\n16 1\n", "8 0.00\n", "8 NaN\n", "8 +Inf\n"} {
		if got, err := rate.parse(output); err == nil {
			t.Errorf("%q was accepted as %v", output, got)
		}
	}
}

func TestArgumentsScale(t *testing.T) {
	r := row{benchmark: "latency", bytes: 8, iterations: 1000}
	if got, want := strings.Join(r.arguments(0.5), " "), "latency -d 4 -m 8:8 -i 500 -x 50"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnknownNamesAreRefused(t *testing.T) {
	if _, err := selectRows("udp"); err == nil {
		t.Error("a pattern that matches no row was accepted")
	}
	if _, err := selectContenders("ompi4,ompi9", ""); err == nil || !strings.Contains(err.Error(), "ompi9") {
		t.Errorf("got %v, want an error that names the peer", err)
	}
}
