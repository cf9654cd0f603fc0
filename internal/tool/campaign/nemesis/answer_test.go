package nemesis

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/tool/answer"
	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// afterFault is a job of three that lost rank 0 to a fault at 2 s, and whose other ranks exited 0 at 5 s.
func afterFault(action history.Action, outputs ...string) outcome {
	f := history.Fault{Action: action, Ranks: []int{0}, Began: 2 * time.Second, Landed: 2 * time.Second, Proof: "it landed"}
	victim := cluster.Fate{Convicted: 3 * time.Second, Cause: fault.Unreachable, Exited: 4 * time.Second, Status: 1}
	return outcome{
		Progress: cluster.Progress{Formed: time.Second, Ranks: []cluster.Fate{victim, {Exited: 5 * time.Second}, {Exited: 5 * time.Second}}},
		history:  &history.History{Size: 3, Faults: []history.Fault{f}},
		outputs:  outputs,
	}
}

func expectViolation(t *testing.T, name string, got []history.Violation, want string) {
	t.Helper()
	if (want == "") != (len(got) == 0) || !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("%s: got %v, want %q", name, got, want)
	}
}

func TestOutputIsJudgedAgainstTheRunWithoutFaults(t *testing.T) {
	pattern := func(text string) []*regexp.Regexp { return []*regexp.Regexp{regexp.MustCompile(text)} }
	sum := answer.Answer{Expect: []string{"sum 42"}}
	for name, c := range map[string]struct {
		answer      answer.Answer
		before, now string // the ranks' outputs, with bars between
		want        string
	}{
		"another rank answers":      {before: "sum 42\n||", now: "|sum 42\r\n|"},
		"lines repeat, or move":     {before: "a\nb\n||", now: "a\n|b\na\nb\n|"},
		"a victim complains":        {before: "42|42|42", now: "fenced|42|42"},
		"a victim's own line goes":  {before: "rank 0 ok|rank 1 ok|rank 2 ok", now: "|rank 1 ok|rank 2 ok"},
		"a survivor's line goes":    {before: "rank 0 ok|rank 1 ok|rank 2 ok", now: "|rank 1 ok|", want: `no rank printed "rank 2 ok"`},
		"a wrong answer":            {before: "sum 42||", now: "|sum 41|", want: `rank 1 printed "sum 41"`},
		"one of two is wrong":       {before: "sum 42||", now: "|sum 42|sum 41", want: `rank 2 printed "sum 41"`},
		"no answer":                 {before: "errors 0||", now: "||", want: `no rank printed "errors 0"`},
		"a survivor is silent":      {before: "42|42|42", now: "|42|", want: `rank 2 did not print "42"`},
		"an ignored line":           {answer.Answer{Ignore: pattern("^took")}, "42\ntook 1s||", "|42\ntook 3s|", ""},
		"only that is ignored":      {answer.Answer{Ignore: pattern("^took")}, "42\ntook 1s||", "|41\ntook 3s|", `printed "41"`},
		"a part is compared":        {answer.Answer{Compare: pattern(`sum \d+`)}, "sum 42 on 3||", "|sum 42 on 2|", ""},
		"that part is wrong":        {answer.Answer{Compare: pattern(`sum \d+`)}, "sum 42 on 3||", "|sum 4 on 2|", `printed "sum 4"`},
		"no part matches":           {answer.Answer{Compare: pattern("total")}, "sum 42||", "|sum 41|", "matches --compare"},
		"an expected text":          {sum, "sum 42||", "|recovered\nthe sum 42.\n|", ""},
		"it goes on":                {sum, "sum 42||", "|sum 420|sum 42.5", `no rank printed "sum 42"`},
		"it is negated":             {answer.Answer{Expect: []string{"42"}}, "sum 42||", "|sum -42|sum 1.42", `no rank printed "42"`},
		"one survivor's is not it":  {sum, "sum 42|sum 42|sum 42", "|sum 42|sum 41", "rank 2 did not print"},
		"differences are summed up": {before: "a\nb\nc\nd\ne\nf\ng||", now: "||", want: "and 2 more"},
	} {
		o := afterFault(history.Kill, strings.Split(c.now, "|")...)
		expectViolation(t, name, o.checkOutput(c.answer, strings.Split(c.before, "|")), c.want)
	}
}

func TestOnlyTheFaultsVictimsMayFail(t *testing.T) {
	for name, c := range map[string]struct {
		action history.Action
		change func(*outcome)
		want   string
	}{
		"a killed rank":       {history.Kill, func(*outcome) {}, ""},
		"a fenced rank":       {history.Pause, func(*outcome) {}, ""},
		"one with no verdict": {history.Pause, func(o *outcome) { o.Ranks[0].Convicted = 0 }, "rank 0 exited with status 1"},
		"one that had failed": {history.Kill, func(o *outcome) { o.Ranks[0].Exited = time.Second }, "rank 0 exited with status 1"},
		"a hang":              {history.Kill, func(o *outcome) { o.Ranks[2].Exited = 0 }, "rank 2 had not exited"},
		"a convicted crash": {history.Kill, func(o *outcome) {
			o.Ranks[1], o.logs = o.Ranks[0], []string{"", "out of range\n12:00\tWARN\trail down\n"}
		}, `rank 1 exited with status 1: "out of range"`},
	} {
		o := afterFault(c.action)
		c.change(&o)
		expectViolation(t, name, o.checkExits(), c.want)
	}
}

func TestAKillAfterTheWorkDoesNotCount(t *testing.T) {
	o := afterFault(history.Kill)
	o.discountMisses()
	expectViolation(t, "in time", o.checkLanded(), "")
	o.Ranks[0].Convicted = 0
	o.discountMisses()
	expectViolation(t, "too late", o.checkLanded(), "no fault had an effect")
}
