package status

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/reply"
)

// How much the table shows. The JSON has the rest.
const shownWaits, shownHoldups, shownPast = 3, 5, 8

// WriteTable describes the job for people. It sums up the members that have failed, of which a long job has many.
func (j *Job) WriteTable(w io.Writer) error { return j.write(w, false) }

// WriteFullTable gives each of those a row too.
func (j *Job) WriteFullTable(w io.Writer) error { return j.write(w, true) }

func (j *Job) write(w io.Writer, all bool) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Job %s: %s\n\n", printable(j.Name), printable(j.summary()))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RANK\tHOST\tPID\tSTATE\tRAILS\tWAITS FOR")
	past := map[string][]int{}
	for _, m := range j.Members {
		if m.State == Failed && !all {
			past[m.condition()] = append(past[m.condition()], m.Number)
			continue
		}
		pid := ""
		if m.PID != 0 {
			pid = strconv.Itoa(m.PID)
		}
		cells := []string{m.label(), m.Host, pid, m.condition(), m.rails(), m.waits()}
		for i, cell := range cells {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // a strings.Builder takes everything
	if findings := slices.Concat(sumUp(past), j.earlier(), j.findings()); len(findings) > 0 {
		fmt.Fprintf(&text, "\n%s\n", strings.Join(findings, "\n"))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func sumUp(past map[string][]int) []string {
	if len(past) == 0 {
		return nil
	}
	var parts []string
	for _, condition := range slices.Sorted(maps.Keys(past)) {
		part := fmt.Sprint(len(past[condition]), " ", condition)
		if len(past[condition]) <= shownPast {
			part += " (" + fault.Ranks(past[condition]) + ")"
		}
		parts = append(parts, part)
	}
	return []string{"Past members, which --all lists: " + strings.Join(parts, "; ") + "."}
}

func (j *Job) earlier() []string {
	if j.Forgotten == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Spares that failed earlier, of which only the number is kept: %d.", j.Forgotten)}
}

// printable keeps what others have written from steering the terminal, or breaking the columns.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}

func (j *Job) summary() string {
	parts := []string{string(j.State), fmt.Sprint("size ", j.Size)}
	if j.State == Running && j.AtWork != j.Size {
		parts[1] = fmt.Sprintf("size %d at work (began with %d)", j.AtWork, j.Size)
	}
	if j.Reason != "" {
		parts[0] += " (" + j.Reason + ")"
	}
	counts := map[State]int{Failed: j.Forgotten}
	for _, m := range j.Members {
		counts[m.State]++
	}
	for _, state := range []State{Blocked, Silent, Missing, Failed, Standby} {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", state))
		}
	}
	return strings.Join(parts, ", ")
}

func (j *Job) findings() []string {
	var lines []string
	if j.Warning != "" {
		lines = append(lines, "Warning: "+printable(j.Warning)+".")
	}
	for _, h := range j.Holdups[:min(len(j.Holdups), shownHoldups)] {
		why := map[State]string{Running: "is not waiting in Muster", Missing: "has not joined", Failed: "has failed"}[h.State]
		lines = append(lines, fmt.Sprintf("Rank %d %s, and holds up %s.", h.Member, cmp.Or(why, "is "+string(h.State)), fault.Ranks(h.Waiting)))
	}
	if j.Cycle != nil {
		var chain []string
		for _, member := range j.Cycle {
			chain = append(chain, strconv.Itoa(member))
		}
		lines = append(lines, fmt.Sprintf("Ranks wait in a circle: %s -> %s. If that lasts, it is a deadlock.", strings.Join(chain, " -> "), chain[0]))
	}
	return lines
}

func (m *Member) label() string {
	switch {
	case m.AdmittedAs != nil:
		return fmt.Sprintf("%d (as %d)", m.Number, *m.AdmittedAs)
	case m.Spare:
		return fmt.Sprintf("%d (spare)", m.Number)
	}
	return strconv.Itoa(m.Number)
}

func (m *Member) condition() string {
	switch {
	case m.Cause != "":
		return fmt.Sprintf("%s: %s", m.State, m.Cause)
	case m.LeaseExpired:
		return fmt.Sprintf("%s, no lease", m.State)
	}
	return string(m.State)
}

func (m *Member) rails() string {
	var names []string
	for _, r := range m.Rails {
		name := r.Transport
		if r.Name != r.Transport {
			name += ":" + r.Name
		}
		if r.Failovers > 0 {
			name += fmt.Sprintf(" (%d up, %d lost)", r.Links, r.Failovers)
		}
		names = append(names, name)
	}
	if m.Unreached != nil {
		names = append(names, "no link to "+fault.Ranks(m.Unreached))
	}
	return strings.Join(names, ", ")
}

func (m *Member) waits() string {
	var texts []string
	for _, w := range m.Waits[:min(len(m.Waits), shownWaits)] {
		texts = append(texts, describeWait(&w))
	}
	if more := len(m.Waits) + m.Omitted - len(texts); more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(texts, "; ")
}

func describeWait(w *reply.Wait) string {
	whom := fault.Ranks(w.On)
	if w.Any {
		whom = "any rank"
	}
	text := w.Call
	switch {
	case w.Kind == reply.Spare:
		text += ": a spare"
	case whom == "":
	case w.Target != nil:
		text += fmt.Sprintf(" on rank %d: held by %s", *w.Target, whom)
	case w.Kind == reply.Send:
		text += " to " + whom
	case w.Kind == reply.Receive || w.Kind == reply.Probe:
		text += " from " + whom
	default:
		text += ": " + whom
	}
	if w.Tag != nil {
		text += fmt.Sprint(", tag ", *w.Tag)
	}
	if !w.Blocked {
		return "(" + text + ")"
	}
	return text
}
