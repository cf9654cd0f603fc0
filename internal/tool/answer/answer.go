// Package answer judges what a program printed in a run with faults, against what it printed without.
package answer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

const (
	// maxDifferences bounds the complaints about one run's output.
	maxDifferences = 5
	// maxPersonal bounds the lines that are searched for a rank's number, which takes quadratic time.
	maxPersonal = 500
)

// An Answer says how a program's standard output is judged. The zero value wants the lines of the run
// without faults. Their order, their repeats and who prints them do not count: a recovery changes those.
type Answer struct {
	// Ignore drops the lines that it matches. Compare keeps only the parts of lines that it matches.
	Ignore, Compare []*regexp.Regexp
	// Expect has texts that must be printed, as whole words. Unless Compare is set too, nothing is compared.
	Expect []string
}

type lines map[string]bool

func (a Answer) compares() bool { return len(a.Expect) == 0 || len(a.Compare) > 0 }

// compared returns what counts of each rank's output.
func (a Answer) compared(outputs []string) []lines {
	kept := make([]lines, len(outputs))
	for rank, output := range outputs {
		kept[rank] = lines{}
		for line := range strings.Lines(output) {
			line = strings.TrimSpace(line)
			if slices.ContainsFunc(a.Ignore, func(re *regexp.Regexp) bool { return re.MatchString(line) }) {
				continue
			}
			if len(a.Compare) == 0 {
				kept[rank][line] = true
			}
			for _, re := range a.Compare {
				for _, part := range re.FindAllString(line, -1) {
					kept[rank][part] = true
				}
			}
		}
		delete(kept[rank], "")
	}
	return kept
}

// expected returns the texts of Expect that each rank printed.
func (a Answer) expected(outputs []string) []lines {
	found := make([]lines, len(outputs))
	for rank, output := range outputs {
		found[rank] = lines{}
		for _, text := range a.Expect {
			if wholeWords(text).MatchString(output) {
				found[rank][text] = true
			}
		}
	}
	return found
}

// wholeWords matches a text that is no part of a longer word. A sign or a point makes another number.
func wholeWords(text string) *regexp.Regexp {
	before := `(^|[^\pL\pN])`
	if strings.IndexFunc(text, unicode.IsDigit) == 0 {
		before = `(^|[^\pL\pN.-])`
	}
	return regexp.MustCompile(before + regexp.QuoteMeta(text) + `($|[^\pL\pN.]|\.($|\PN))`)
}

func union(all []lines) lines {
	united := lines{}
	for _, some := range all {
		maps.Copy(united, some)
	}
	return united
}

// Describe ends a sentence that says what a run must do.
func (a Answer) Describe(reference []string) string {
	switch count := len(union(a.compared(reference))); {
	case !a.compares():
		return "and print what is expected"
	case count == 0:
		return "and, as it did, print nothing that is compared. Only standard output is"
	case count == 1:
		return "and print the same line"
	default:
		return fmt.Sprintf("and print the same %d lines", count)
	}
}

// Vacuous reports that any run without output would pass.
func (a Answer) Vacuous(reference []string) bool {
	return len(a.Expect) == 0 && len(union(a.compared(reference))) == 0
}

// Check returns a sentence for each way in which the ranks' outputs differ from those of the run without faults.
// There may be more of them, if spares took part.
func (a Answer) Check(reference, outputs []string, survivors []int) (texts []string) {
	before, now := a.expected(reference), a.expected(outputs)
	for _, text := range a.Expect {
		texts = append(texts, missing(text, before, now, survivors)...)
	}
	if a.compares() {
		texts = append(texts, a.differences(reference, outputs, survivors)...)
	}
	if len(texts) > maxDifferences {
		texts = append(texts[:maxDifferences], fmt.Sprintf("and %d more", len(texts)-maxDifferences))
	}
	return texts
}

func (a Answer) differences(reference, outputs []string, survivors []int) (texts []string) {
	before, now := a.compared(reference), a.compared(outputs)
	wanted, strays := union(before), map[string][]int{}
	if len(wanted) == 0 && len(a.Compare) > 0 {
		return []string{"nothing that the run without faults printed matches --compare"}
	}
	// What a lost rank printed may be its complaint at being fenced.
	for _, rank := range survivors {
		for line := range now[rank] {
			if !wanted[line] {
				strays[line] = append(strays[line], rank)
			}
		}
	}
	for _, line := range slices.Sorted(maps.Keys(strays)) {
		texts = append(texts, fmt.Sprintf("%s printed %.200q, which the run without faults did not", history.Name("rank", strays[line]), line))
	}
	personal := personalLines(before)
	for _, line := range slices.Sorted(maps.Keys(wanted)) {
		if !personal[line] || slices.ContainsFunc(survivors, func(rank int) bool { return rank < len(before) && before[rank][line] }) {
			texts = append(texts, missing(line, before, now, survivors)...)
		}
	}
	return texts
}

// missing wants a line from some rank, which may have been lost since. A line that every rank printed
// without faults is wanted from every survivor.
func missing(line string, before, now []lines, survivors []int) []string {
	has := func(printed lines) bool { return printed[line] }
	if !slices.ContainsFunc(now, has) {
		return []string{fmt.Sprintf("no rank printed %.200q", line)}
	}
	silent := slices.DeleteFunc(slices.Clone(survivors), func(rank int) bool { return now[rank][line] })
	if len(silent) > 0 && !slices.ContainsFunc(before, func(printed lines) bool { return !has(printed) }) {
		return []string{fmt.Sprintf("%s did not print %.200q", history.Name("rank", silent), line)}
	}
	return nil
}

var digits = regexp.MustCompile(`\d+`)

// personalLines finds those, such as "rank 2 is done", of which every rank printed one with its own
// number in the same place. A lost rank takes its own with it.
func personalLines(printed []lines) lines {
	forms := func(rank int, line string) (all []string) {
		if len(line) > maxPersonal {
			return nil
		}
		for _, at := range digits.FindAllStringIndex(line, -1) {
			if line[at[0]:at[1]] == fmt.Sprint(rank) {
				all = append(all, digits.ReplaceAllString(line[:at[0]], "0")+"\n"+digits.ReplaceAllString(line[at[1]:], "0"))
			}
		}
		return all
	}
	printers := map[string]map[int]bool{}
	for rank, some := range printed {
		for line := range some {
			for _, form := range forms(rank, line) {
				if printers[form] == nil {
					printers[form] = map[int]bool{}
				}
				printers[form][rank] = true
			}
		}
	}
	personal := lines{}
	for rank, some := range printed {
		for line := range some {
			if slices.ContainsFunc(forms(rank, line), func(form string) bool { return len(printers[form]) == len(printed) }) {
				personal[line] = true
			}
		}
	}
	return personal
}
