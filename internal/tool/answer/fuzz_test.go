package answer

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzAnswer judges what a program's two ranks printed.
func FuzzAnswer(f *testing.F) {
	f.Add("rank 0 is done\nsum 1.5\n", "rank 1 is done\n", "1.5")
	f.Add("a (b)\r\n", "", "(b)")
	f.Fuzz(func(t *testing.T, first, second, expected string) {
		outputs, survivors := []string{first, second}, []int{0, 1}
		if texts := (Answer{}).differences(outputs, outputs, survivors); texts != nil {
			t.Fatalf("%q differs from itself: %q", outputs, texts)
		}
		if texts := (Answer{}).differences(outputs, []string{"", ""}, survivors); texts == nil && strings.TrimSpace(first+"\n"+second) != "" {
			t.Fatalf("silence passed for %q", outputs)
		}
		if !utf8.ValidString(expected) { // the flag refuses it
			return
		}
		found := Answer{Expect: []string{expected}}.expected([]string{first + " " + expected + "\n" + second, first})
		if !found[0][expected] || found[1][expected] && !strings.Contains(string([]rune(first)), expected) {
			t.Fatalf("looking for %q beside %q gave %v", expected, outputs, found)
		}
	})
}
