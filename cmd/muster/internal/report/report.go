// Package report sums up the runs of a campaign, as text and as a self-contained HTML page.
package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
	"github.com/muster-ft/muster/internal/tool/campaign/nemesis"
)

// A Report gathers results. It keeps no history, so it stays small.
type Report struct {
	// Planned is the number of runs that were asked for.
	Planned int
	Began   time.Time
	Layout  cluster.Layout
	// Program names a user's program. It is empty for the built-in workload.
	Program string
	Runs    []*Run
}

// A Run is what is shown of one result.
type Run struct {
	nemesis.Plan
	Problems  []string
	Checks    []Check
	Faults    []history.Fault
	Lost      []int
	Detection time.Duration // zero if nobody was lost
	Pause     time.Duration
	Elapsed   time.Duration

	Messages, Agreements int
	Timeline             Timeline
}

// A Check is one checker's judgement.
type Check struct {
	Name   string
	Passed bool
}

// Add takes a result.
func (r *Report) Add(result nemesis.Result) *Run {
	h := result.History
	run := &Run{
		Plan: result.Plan, Problems: result.Problems(), Faults: h.Faults, Lost: h.Lost(),
		Pause: result.LongestPause(), Elapsed: result.Elapsed, Timeline: draw(h),
	}
	run.Detection, _ = result.Detection()
	for _, name := range result.Checks {
		broken := slices.ContainsFunc(result.Violations, func(v history.Violation) bool { return v.Checker == name })
		run.Checks = append(run.Checks, Check{Name: name, Passed: !broken})
	}
	for range h.Of(history.Received) {
		run.Messages++
	}
	for e := range h.Of(history.Agreed) {
		run.Agreements = max(run.Agreements, e.Seq)
	}
	r.Runs = append(r.Runs, run)
	return run
}

// Passed reports whether the run broke no promise.
func (r *Run) Passed() bool { return len(r.Problems) == 0 }

// Story says in one line what was done and what came of it.
func (r *Run) Story() string {
	story := ""
	for i, f := range r.Faults {
		if i > 0 {
			story += ", then "
		}
		if story += f.String(); f.Proof == "" {
			story += " (to no effect)"
		}
	}
	if story == "" {
		story = "no fault"
	}
	story += ": lost " + history.Name("rank", r.Lost)
	if r.Detection > 0 {
		story += ", known to all in " + seconds(r.Detection)
	}
	return story
}

// Failed counts the runs that failed.
func (r *Report) Failed() int {
	return len(slices.DeleteFunc(slices.Clone(r.Runs), (*Run).Passed))
}

// Passed counts the runs that passed.
func (r *Report) Passed() int { return len(r.Runs) - r.Failed() }

// A Row sums up the runs of one scenario.
type Row struct {
	nemesis.Scenario
	Runs, Passed int
	// Detections is in rising order. Late counts those that missed the target.
	Detections []time.Duration
	Late       int
	Pause      time.Duration
}

// Rows has a row for each scenario that ran.
func (r *Report) Rows() []Row {
	var rows []Row
	for _, s := range nemesis.Scenarios {
		var row Row
		for _, run := range r.Runs {
			if run.Scenario.Name == s.Name {
				row.add(run)
			}
		}
		if slices.Sort(row.Detections); row.Runs > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

func (row *Row) add(run *Run) {
	row.Scenario = run.Scenario // whose target may be the campaign's own
	row.Runs++
	if run.Passed() {
		row.Passed++
	}
	if run.Detection > 0 {
		row.Detections = append(row.Detections, run.Detection)
	}
	if row.Target > 0 && run.Detection >= row.Target {
		row.Late++
	}
	row.Pause = max(row.Pause, run.Pause)
}

// Percentile returns a detection time by nearest rank, or zero if there is none.
func (row Row) Percentile(p int) time.Duration {
	if len(row.Detections) == 0 {
		return 0
	}
	return row.Detections[max((p*len(row.Detections)+99)/100, 1)-1]
}

// Goal says how the detection times compare with the target.
func (row Row) Goal() string {
	switch {
	case row.Target == 0 || len(row.Detections) == 0:
		return "-"
	case row.Late > 0:
		return fmt.Sprintf("%v, missed by %d", row.Target, row.Late)
	}
	return fmt.Sprintf("%v, met", row.Target)
}

// WriteText writes the table of scenarios.
func (r *Report) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	text := "FAULT\tPASSED\tDETECTION MIN\tMEDIAN\tMAX\tTARGET\tLONGEST PAUSE\n"
	for _, row := range r.Rows() {
		text += fmt.Sprintf("%s\t%d/%d\t%s\t%s\t%s\t%s\t%s\n", row.Name, row.Passed, row.Runs,
			seconds(row.Percentile(0)), seconds(row.Percentile(50)), seconds(row.Percentile(100)), row.Goal(), seconds(row.Pause))
	}
	if _, err := io.WriteString(table, text); err != nil {
		return err
	}
	return table.Flush()
}

func seconds(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.3f s", d.Seconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

//go:embed report.html
var pageSource string

var page = template.Must(template.New("report").Funcs(template.FuncMap{"seconds": seconds, "spread": spread}).Parse(pageSource))

// WriteHTML writes the page.
func (r *Report) WriteHTML(w io.Writer) error { return page.Execute(w, r) }

// Shown returns the runs in the order of the page: failures first, then by seed.
func (r *Report) Shown() []*Run {
	runs := slices.SortedFunc(slices.Values(r.Runs), func(a, b *Run) int { return cmp.Compare(a.Seed, b.Seed) })
	failed := slices.DeleteFunc(slices.Clone(runs), (*Run).Passed)
	return append(failed, slices.DeleteFunc(runs, func(run *Run) bool { return !run.Passed() })...)
}

// spread places a detection time on the summary's scale, as a percentage. Longer ones pile up at the end.
func spread(d time.Duration) string {
	const scale = 6 * time.Second
	return fmt.Sprintf("%.1f%%", 100*min(d.Seconds()/scale.Seconds(), 1))
}
