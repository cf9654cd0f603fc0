package main

import (
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func of(figures ...float64) series {
	var s series
	for round, figure := range figures {
		s.runs, s.rounds = append(s.runs, []float64{figure}), append(s.rounds, round)
	}
	return s
}

var testColumns = []column{{"muster", "Muster"}, {"ompi4", "A"}, {"ompi5", "B"}, {"mpich", "C"}}

func TestTargetsAreJudgedAgainstTheFasterOB1(t *testing.T) {
	p := report{columns: testColumns, results: []result{
		{row{name: "slow", benchmark: "latency", target: 2}, []series{of(0.3, 0.9, 0.6), of(0.6), of(0.1, 0.2), {}}},
		{row{name: "stream", benchmark: "bandwidth", target: 1}, []series{of(200), of(100), of(50), of(800)}},
		{row{name: "alone", benchmark: "agree", target: 1}, []series{of(12), {}, {failures: 2}, {}}},
		{row{name: "broken", benchmark: "agree", target: 1}, []series{{runs: of(1).runs, rounds: []int{0}, failures: 1}, {}, of(2), {}}},
	}}
	const want = `| Row    | Unit | Muster              | A          | B           | Ratio | Range     | At most | Holds      |
|--------|------|---------------------|------------|-------------|-------|-----------|---------|------------|
| slow   | µs   | 0.600 (100%)        | 0.600 (0%) | 0.150 (67%) | 3.75  | 3.00-4.50 | 2       | **no**     |
| stream | GB/s | 200 (0%)            | 100 (0%)   | 50.0 (0%)   | 0.50  | 0.50-0.50 | 1       | yes        |
| alone  | µs   | 12.0 (0%)           | -          | -, 2 failed | -     | -         | 1       | not judged |
| broken | µs   | 1.00 (0%), 1 failed | -          | 2.00 (0%)   | 0.50  | 0.50-0.50 | 1       | **no**     |
`
	if got := p.targetTable(p.results); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := p.peerTable(p.results[1:2], p.peers(false)); !strings.Contains(got, "| 800 (0%) | 4.00 ") {
		t.Errorf("the row that Muster loses is not shown:\n%s", got)
	}
}

func TestRatiosAreTakenWithinEachRound(t *testing.T) {
	inRounds := func(s series, rounds ...int) series {
		s.rounds = rounds
		return s
	}
	for name, test := range map[string]struct {
		ours, theirs series
		want         ratio
	}{
		"the speed changes for both": {of(1, 4, 4), of(2, 8, 2), ratio{0.5, 0.5, 2}},
		"the peer misses a round":    {of(1, 9, 3), inRounds(of(2, 2), 0, 2), ratio{1, 0.5, 1.5}},
		"Muster misses a round":      {inRounds(of(4), 1), of(1, 8), ratio{0.5, 0.5, 0.5}},
		"two jobs a round":           {inRounds(of(1, 3, 8, 8), 0, 0, 1, 1), inRounds(of(4, 4, 8), 0, 0, 1), ratio{0.75, 0.5, 1}},
		"no round in common":         {inRounds(of(4), 1), of(1), ratio{}},
	} {
		if got := (result{series: []series{test.ours}}).ratio(test.theirs); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestSeventyRatiosFitOnAScreenWithoutOverlapping(t *testing.T) {
	p := report{columns: testColumns}
	for i := range 71 {
		p.results = append(p.results, result{row{name: fmt.Sprint("row-", i), target: 1}, []series{of(1), of(2), {}, {}}})
	}
	var svg struct {
		Height float64 `xml:"height,attr"`
		Texts  []struct {
			X    float64 `xml:"x,attr"`
			Y    float64 `xml:"y,attr"`
			Text string  `xml:",chardata"`
		} `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(p.ratioPlot(p.results)), &svg); err != nil {
		t.Fatal(err)
	}
	const lineHeight = 14
	places := map[[2]int]bool{}
	for _, text := range svg.Texts {
		if strings.HasPrefix(text.Text, "row-") && text.X < plotWidth && text.Y < svg.Height {
			places[[2]int{int(text.X), int(text.Y / lineHeight)}] = true
		}
	}
	if len(places) != len(p.results) || svg.Height > 800 {
		t.Errorf("%d of %d rows have a place of their own, in a height of %v", len(places), len(p.results), svg.Height)
	}
}

func TestAScalingRowBringsItsBaseline(t *testing.T) {
	rows, err := selectRows("scaling", "shm-rate")
	if err != nil || len(rows) != 2 || !rows[0].musterOnly() || !rows[1].musterOnly() {
		t.Fatalf("got %+v, %v", rows, err)
	}
	p := report{columns: testColumns[:1], results: []result{{rows[0], []series{of(9)}}, {rows[1], []series{of(3)}}}}
	if got := p.markdown(); !strings.Contains(got, "| 3.00  | 3.00-3.00 | 2       | **no** |") || strings.Contains(got, "Targets") {
		t.Errorf("want only a missed ratio of 3, got\n%s", got)
	}
}

func TestCliffs(t *testing.T) {
	sizes := row{set: sweep, bytes: 1 << 20}.sizes()
	curve := func(factor func(size int) float64) (run []float64) {
		for _, size := range sizes {
			run = append(run, (0.2+float64(size)/1e4)*factor(size))
		}
		return run
	}
	between := func(low, high int, factor float64) []float64 {
		return curve(func(size int) float64 {
			if size < low || size > high {
				return 1
			}
			return factor
		})
	}
	smooth, slower, spike := between(0, 0, 1), between(0, 1<<20, 2), between(64, 64, 3)
	for name, test := range map[string]struct {
		runs [][]float64
		want []int
	}{
		"smooth":           {[][]float64{smooth, slower}, nil},
		"noise in one run": {[][]float64{smooth, spike, slower}, nil},
		"spike":            {[][]float64{spike}, []int{64, 96}},
		"step up":          {[][]float64{between(64<<10, 1<<20, 1.5)}, []int{64 << 10}},
		"step down":        {[][]float64{between(64<<10, 1<<20, 0.5)}, []int{64 << 10}},
		"no runs":          {nil, nil},
	} {
		var got []int
		for _, c := range (series{runs: test.runs}).cliffs(sizes) {
			got = append(got, c.to)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: cliffs at %v, want %v", name, got, test.want)
		}
	}
}

func TestPlotsAreWellFormedAndLinked(t *testing.T) {
	p := report{columns: testColumns, results: []result{
		{row{set: targets, name: "a<b", target: 1}, []series{of(1), of(2), {}, of(1000)}},
		{row{set: targets, name: "failed", target: 1}, []series{{failures: 1}, {}, {}, {}}},
		{row{set: sweep, name: "shm-sweep", bytes: 4}, []series{{runs: [][]float64{{1, 1, 9, 1}}}, {}, {}, {}}},
	}}
	docs := t.TempDir()
	var err error
	if p.images, err = p.writePlots(docs, docs); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"ratios.svg", "shm-sweep.svg"} {
		svg, err := os.ReadFile(filepath.Join(docs, name))
		if err := errors.Join(err, xml.Unmarshal(svg, new(struct{}))); err != nil || strings.Contains(string(svg), "NaN") {
			t.Errorf("%s: %v\n%s", name, err, svg)
		}
		if !strings.Contains(p.markdown(), "]("+name+")") {
			t.Errorf("the report does not link %s", name)
		}
	}
}

func TestMeasureInterleavesAndSurvivesFailures(t *testing.T) {
	contenders, err := selectContenders(muster{}, "ompi4", "")
	if err != nil {
		t.Fatal(err)
	}
	rows := []row{{name: "a", benchmark: "latency"}, {name: "b", benchmark: "recovery", jobs: 2}, {name: "c", baseline: "a"}}
	var order []string
	results, err := measure(rows, contenders, 2, func(r row, c contender) ([]float64, error) {
		order = append(order, r.name+" "+c.name())
		if len(order) == 2 {
			return nil, errors.New("crashed")
		}
		return []float64{float64(len(order))}, nil
	})

	want := []string{"a muster", "a ompi4", "b muster", "b muster", "c muster", "a ompi4", "a muster", "b muster", "b muster", "c muster"}
	if !slices.Equal(order, want) {
		t.Errorf("ran %q, want %q", order, want)
	}
	if peer := results[0].series[1]; err == nil || peer.failures != 1 || !slices.Equal(peer.rounds, []int{1}) || !slices.Equal(peer.at(0), []float64{6}) {
		t.Errorf("got %+v and %v, want one figure, one failure and an error", peer, err)
	}
}

func TestOnlyJudgedPeersRunInEveryRound(t *testing.T) {
	contenders, err := selectContenders(muster{}, "mpich,ompi5", "")
	if err != nil {
		t.Fatal(err)
	}
	results, err := measure([]row{{set: targets}, {set: sweep}}, contenders, 3, func(row, contender) ([]float64, error) { return []float64{1}, nil })
	var runs []int
	for _, s := range slices.Concat(results[0].series, results[1].series) {
		runs = append(runs, len(s.runs))
	}
	if want := []int{3, 3, 2, 3, 2, 2}; err != nil || !slices.Equal(runs, want) {
		t.Errorf("got %v runs and %v, want %v", runs, err, want)
	}
}

func TestParseTakesTheLastColumnInTheRowsUnit(t *testing.T) {
	rate := row{benchmark: "rate", bytes: 8}
	if got, err := rate.parse("# Size MB/s Messages/s\n8 20.0 2500000.0\n"); err != nil || !slices.Equal(got, []float64{2.5}) {
		t.Errorf("got %v, %v; want 2.5", got, err)
	}
	for _, output := range []string{"# only a header\n", "8 1\n16 1\n", "16 1\n", "8 0.00\n", "8 NaN\n", "8 +Inf\n"} {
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
	if _, err := selectRows("all", "udp"); err == nil {
		t.Error("a pattern that matches no row was accepted")
	}
	if _, err := selectRows("targets,speed", ""); err == nil || !strings.Contains(err.Error(), "speed") {
		t.Errorf("got %v, want an error that names the set", err)
	}
	if _, err := selectContenders(muster{}, "ob1,ompi9", ""); err == nil || !strings.Contains(err.Error(), "ompi9") {
		t.Errorf("got %v, want an error that names the peer", err)
	}
}
