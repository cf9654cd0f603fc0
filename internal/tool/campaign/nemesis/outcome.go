package nemesis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// The checks of a user's program, beside history.Landed.
const (
	survivorsExit = "survivors exit 0"
	RightOutput   = "right output"
)

// An outcome is what a user's program did in one run.
type outcome struct {
	cluster.Progress
	history *history.History
	// waited is how long the ranks were given to exit.
	waited        time.Duration
	outputs, logs []string
}

// survivors lists the ranks that no fault took. A verdict alone excuses none: a rank that crashes gets one too.
// Nor does a fault that came after the crash.
func (o outcome) survivors() []int {
	doomed := o.history.Doomed()
	return slices.DeleteFunc(o.history.Ranks(), func(rank int) bool {
		f, ok := doomed[rank]
		if fate := o.Ranks[rank]; fate.Status != 0 && fate.Exited < f.Began {
			return false
		}
		return ok && (f.Action == history.Kill || o.convicted(rank))
	})
}

func (o outcome) convicted(rank int) bool {
	return o.Ranks[rank].Convicted != 0 && o.Ranks[rank].Cause != fault.Left
}

func (o outcome) running() []int {
	return slices.DeleteFunc(o.survivors(), func(rank int) bool { return o.Ranks[rank].Exited != 0 })
}

func (o outcome) failed() []int {
	return slices.DeleteFunc(o.survivors(), func(rank int) bool { return o.Ranks[rank].Status == 0 })
}

// end is when the job ended or the first survivor exited, or now.
func (o outcome) end() history.Time {
	times := []history.Time{history.Now(), o.Ended}
	for _, rank := range o.survivors() {
		times = append(times, o.Ranks[rank].Exited)
	}
	return slices.Min(slices.DeleteFunc(times, func(at history.Time) bool { return at == 0 }))
}

// discountMisses takes the proof from faults that the job did not meet. Docker will kill or pause a
// container whose rank has done its work, so only a verdict shows that those were in time.
func (o outcome) discountMisses() {
	for i, f := range o.history.Faults {
		needsVerdict := (f.Action == history.Kill || f.Action == history.Pause) && !f.Brief
		if !slices.ContainsFunc(f.Victims(o.history.Ranks()), o.convicted) && (needsVerdict || f.Landed > o.end()) {
			o.history.Faults[i].Proof = ""
		}
	}
}

func (o outcome) checkLanded() []history.Violation {
	if slices.ContainsFunc(o.history.Faults, func(f history.Fault) bool { return f.Proof != "" }) {
		return nil
	}
	text := "no fault had an effect"
	if o.Formed != 0 {
		text += fmt.Sprintf(" on the job, which ran for %.2f s. It must run for a few seconds, and use the links that are cut", (o.end() - o.Formed).Seconds())
	}
	return []history.Violation{{Checker: history.Landed, Text: text}}
}

func (o outcome) checkExits() (violations []history.Violation) {
	fail := func(format string, args ...any) {
		violations = append(violations, history.Violation{Checker: survivorsExit, Text: fmt.Sprintf(format, args...)})
	}
	if len(o.survivors()) == 0 {
		fail("no rank survived")
	}
	for _, rank := range o.failed() {
		fail("rank %d exited with status %d%s", rank, o.Ranks[rank].Status, o.lastWord(rank))
	}
	if running := o.running(); len(running) > 0 {
		fail("%s had not exited after %v, and got SIGQUIT", history.Name("rank", running), o.waited.Round(time.Second))
	}
	return violations
}

// routine matches the lines of Muster's own log that any fault brings.
var routine = regexp.MustCompile(`^\S+\t(DEBUG|INFO|WARN)\t`)

// lastWord quotes the line of a rank's standard error that is likeliest to say why it failed.
func (o outcome) lastWord(rank int) string {
	if rank >= len(o.logs) {
		return ""
	}
	word := ""
	for line := range strings.Lines(o.logs[rank]) {
		if line = strings.TrimSpace(line); line != "" && !routine.MatchString(line) {
			word = line
		}
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			break
		}
	}
	if word == "" {
		return ""
	}
	return fmt.Sprintf(": %.300q", word)
}

// eventsOf tells a program's progress as a history would, for the scenarios to wait on and the report
// to draw. Each rank is taken to know of a verdict once etcd has it.
func eventsOf(p cluster.Progress, h *history.History) (events []history.Event) {
	o, doomed := outcome{Progress: p, history: h}, h.Doomed()
	survivors := o.survivors()
	for rank, fate := range p.Ranks {
		if p.Formed != 0 {
			events = append(events, history.Event{At: p.Formed, Rank: rank, Kind: history.Joined})
		}
		lost := !slices.Contains(survivors, rank)
		if lost && o.convicted(rank) {
			for _, other := range survivors {
				events = append(events, history.Event{At: fate.Convicted, Rank: other, Kind: history.Verdict, Peer: rank, Text: fate.Cause.String()})
			}
		}
		exit := history.Event{At: fate.Exited, Rank: rank, Kind: history.Closed, Text: fmt.Sprint("with status ", fate.Status)}
		switch {
		case fate.Exited == 0, lost && doomed[rank].Action == history.Kill:
			continue
		case lost:
			exit.Kind = history.Fenced
		case fate.Status != 0:
			exit.Kind = history.Crashed
		}
		events = append(events, exit)
	}
	return events
}
