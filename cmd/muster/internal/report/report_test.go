package report

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/history"
	"github.com/muster-ft/muster/internal/tool/campaign/history/historytest"
	"github.com/muster-ft/muster/internal/tool/campaign/nemesis"
)

func result(seed uint64, h *history.History, err error) nemesis.Result {
	return nemesis.Result{Plan: nemesis.Plan{Scenario: nemesis.Scenarios[0], Seed: seed}, History: h, Violations: h.Check(), Err: err}
}

func TestTimelineShowsFaultVerdictAndRecoveryInOrder(t *testing.T) {
	lanes := draw(historytest.Isolation()).Lanes
	fault := lanes[2].Faults[0]
	if fault.Label != "cut from ranks 0, 1" || len(lanes[0].Faults) > 0 {
		t.Errorf("the fault is drawn as %+v and %+v", lanes[2].Faults, lanes[0].Faults)
	}
	for rank, want := range map[int][]string{0: {"verdict", "recovered", "closed"}, 2: {"fenced"}} {
		var got []string
		for _, m := range lanes[rank].Marks {
			if got = append(got, m.Class); m.X <= fault.X || m.X > plotLeft+plotWidth {
				t.Errorf("%+v is out of place", m)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("rank %d has the marks %v, want %v", rank, got, want)
		}
	}
}

func TestCrowdedMarksShareALabel(t *testing.T) {
	marks := []Mark{
		{X: 100, convicted: []int{3}}, {X: 101, convicted: []int{1}},
		{X: 500, convicted: []int{2}}, {X: 510, Label: "fenced"},
	}
	label(marks)
	for i, want := range []string{"", "ranks 1, 3 failed", "", "fenced"} {
		if marks[i].Label != want {
			t.Errorf("mark %d has the label %q, want %q", i, marks[i].Label, want)
		}
	}
}

func TestPageIsSelfContainedAndPutsFailuresFirst(t *testing.T) {
	r := &Report{Planned: 3}
	r.Add(result(1, historytest.Isolation(), nil))
	r.Add(result(2, &history.History{Size: 3}, errors.New("<script>did not start")))
	var page, text strings.Builder
	if err := errors.Join(r.WriteHTML(&page), r.WriteText(&text)); err != nil {
		t.Fatal(err)
	}
	want := `(?s)1 of 3 runs passed.*Stopped after 2.*FAIL.*&lt;script&gt;did not start.*--fault kill --seed 2.*rank 2 failed.*--seed 1`
	if !regexp.MustCompile(want).MatchString(page.String()) {
		t.Errorf("the page does not match %s:\n%s", want, &page)
	}
	if found := regexp.MustCompile(`<script|<link|src=|url\(|href="[^#]|ZgotmplZ|NaN`).FindString(page.String()); found != "" {
		t.Errorf("the page has %q", found)
	}
	if !regexp.MustCompile(`kill +1/2 +1.51 s +1.51 s +1.51 s +100ms, missed by 1`).MatchString(text.String()) {
		t.Errorf("the table is\n%s", &text)
	}
}

func TestPercentile(t *testing.T) {
	row := Row{Detections: []time.Duration{1, 2, 3, 4, 5}}
	for p, want := range map[int]time.Duration{0: 1, 50: 3, 81: 5, 100: 5} {
		if got := row.Percentile(p); got != want {
			t.Errorf("percentile %d is %d, want %d", p, got, want)
		}
	}
}

func TestAFailureTimeoutSetsTheTargetOfTheFaultsThatHeartbeatsFind(t *testing.T) {
	for _, c := range []struct {
		fault   string
		timeout time.Duration
		want    string
	}{
		{"pause", 250 * time.Millisecond, "500ms, missed by 1"},
		{"blackout", time.Second, "2s, met"},
		{"lose-machine", time.Minute, "2m0s, met"},
		{"pause", 0, "5s, met"},
		{"isolate", 250 * time.Millisecond, "5s, met"},
	} {
		scenarios, err := nemesis.Select([]string{c.fault})
		if err != nil {
			t.Fatal(err)
		}
		r, run := &Report{}, result(1, historytest.Isolation(), nil)
		run.Scenario = scenarios[0].Under(c.timeout)
		r.Add(run)
		if got := r.Rows()[0].Goal(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
